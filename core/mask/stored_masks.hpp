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
  [[nodiscard]] uint32_t position_of(Hash key, const TokenTrie& vocabulary) const;
  [[nodiscard]] PartialMask at(uint32_t position) const { return mask_at(*pool_, position); }
  [[nodiscard]] size_t bytes() const;

 private:
  struct Slot {
    uint32_t high = 0;
    uint32_t low = 0;
    uint32_t position = 0;  // 0 if it is free.
  };

  std::vector<Slot> slots_;  // A hash table with linear probing.
  mutable std::vector<std::atomic<bool>> is_checked_;
  std::shared_ptr<const Words> pool_;
};

}  // namespace tokendex
