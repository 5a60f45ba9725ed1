// Pieces that were worked out ahead, in the form in which a cache entry holds them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "match/piece.hpp"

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
  // Makes `piece`, which has no groups, a view that lasts as long as this does. It takes no lock and
  // allocates nothing. False if the piece is missing or has groups.
  bool view(Hash key, const Lexicon& lexicon, Piece& piece) const;
  [[nodiscard]] size_t bytes() const;

 private:
  struct Key {
    uint32_t high;
    uint32_t low;
    uint32_t position;

    [[nodiscard]] uint64_t value() const { return uint64_t{high} << 32 | low; }
  };

  // Null if it is missing.
  [[nodiscard]] const Key* checked(Hash key, const Lexicon& lexicon) const;

  std::vector<Key> keys_;  // Sorted.
  mutable std::vector<std::atomic<bool>> is_checked_;
  std::shared_ptr<const Words> pool_;
};

}  // namespace tokendex
