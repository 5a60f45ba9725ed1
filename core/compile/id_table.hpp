// Finds the id of a thing that is kept elsewhere, by its hash. A slot has 8 bytes to a `HashTable`'s 24,
// which counts where there is one for each character of a literal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash.hpp"

namespace tokendex {

class IdTable {
 public:
  // Only a part of each hash is kept, so `is_same(id)` decides.
  template <class IsSame>
  [[nodiscard]] std::optional<uint32_t> find(Hash key, IsSame is_same) const {
    const uint32_t tag = tag_of(key);
    for (size_t at = wrapped(tag); slots_[at].id != kFree; at = wrapped(at + 1)) {
      if (slots_[at].tag == tag && is_same(slots_[at].id)) return slots_[at].id;
    }
    return std::nullopt;
  }

  // The thing must be new.
  void insert(Hash key, uint32_t id) {
    if (4 * ++size_ > 3 * slots_.size()) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.id != kFree) place(slot);
      }
    }
    place({tag_of(key), id});
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  static constexpr size_t kFewestSlots = 1024;

  struct Slot {
    uint32_t tag = 0;
    uint32_t id = kFree;
  };

  static uint32_t tag_of(Hash key) { return static_cast<uint32_t>(key.high); }
  [[nodiscard]] size_t wrapped(size_t position) const { return position & (slots_.size() - 1); }

  void place(Slot slot) {
    size_t at = wrapped(slot.tag);
    while (slots_[at].id != kFree) at = wrapped(at + 1);
    slots_[at] = slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kFewestSlots);
  size_t size_ = 0;
};

}  // namespace tokendex
