// Partial masks that were worked out ahead, in the form in which a cache entry holds them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "mask/pool.hpp"

namespace tokendex {

// A partial mask is checked when it is first used. One that is out of bounds counts as missing.
class StoredMasks {
 public:
  StoredMasks() = default;
  // Throws FormatError if the data is cut short.
  explicit StoredMasks(ByteSpan data);
  static Words store(const std::vector<std::pair<Hash, PartialMaskPtr>>& partials);

  // Null if it is missing.
  [[nodiscard]] PartialMaskPtr find(Hash key, const TokenTrie& vocabulary) const;
  // 0 if it is missing. These two take no lock and allocate nothing.
  [[nodiscard]] uint32_t position_of(Hash key, const TokenTrie& vocabulary) const {
    size_t slot = first_slot(key, slots_.size());
    for (size_t left = slots_.size(); left > 0 && slots_[slot].position != 0; --left) {
      const auto [high, low, position] = slots_[slot];
      if ((uint64_t{high} << 32 | low) == key.low)
        return is_checked_[slot].load(std::memory_order_relaxed) || check(slot, vocabulary) ? position : 0;
      slot = next_slot(slot, slots_.size());
    }
    return 0;
  }
  [[nodiscard]] PartialMask at(uint32_t position) const { return mask_at(*pool_, position); }
  [[nodiscard]] size_t bytes() const;

 private:
  struct Slot {
    uint32_t high = 0;
    uint32_t low = 0;
    uint32_t position = 0;  // 0 if it is free.
  };

  static size_t first_slot(Hash key, size_t slots) { return (key.low >> 32) * slots >> 32; }
  static size_t next_slot(size_t slot, size_t slots) { return slot + 1 < slots ? slot + 1 : 0; }
  bool check(size_t slot, const TokenTrie& vocabulary) const;

  std::vector<Slot> slots_;  // A hash table with linear probing.
  mutable std::vector<std::atomic<bool>> is_checked_;
  std::shared_ptr<const Words> pool_;
};

}  // namespace tokendex
