// Pieces that were worked out ahead, in the form in which a cache entry holds them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "match/piece_pool.hpp"

namespace tokendex {

// A piece is checked when it is first used. One that is out of bounds counts as missing.
class StoredPieces {
 public:
  StoredPieces() = default;
  // Throws FormatError if the data is cut short.
  explicit StoredPieces(ByteSpan data);
  static Words store(const std::vector<std::pair<Hash, PiecePtr>>& pieces);

  // Null if it is missing.
  [[nodiscard]] PiecePtr find(Hash key, const Lexicon& lexicon) const;
  // The position of a piece that has no groups, or 0. These two take no lock and allocate nothing.
  [[nodiscard]] uint32_t find_plain(Hash key, const Lexicon& lexicon) const;
  [[nodiscard]] Piece plain_at(uint32_t position) const { return piece_without_groups(*pool_, position); }
  [[nodiscard]] size_t bytes() const;

 private:
  struct Slot {
    uint32_t high = 0;
    uint32_t low = 0;
    uint32_t position = 0;  // 0 if it is free.
  };

  // 0 if it is missing.
  [[nodiscard]] uint32_t position_of(Hash key, const Lexicon& lexicon) const;

  std::vector<Slot> slots_;  // A hash table with linear probing.
  mutable std::vector<std::atomic<bool>> is_checked_;
  std::shared_ptr<const Words> pool_;
};

}  // namespace tokendex
