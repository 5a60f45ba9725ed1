// The stored form of pieces: arrays of words, each with its length before it, which name one another by
// position. Equal arrays are stored once.
#pragma once

#include <cstdint>
#include <memory>

#include "base/hash.hpp"
#include "base/lexicon.hpp"
#include "match/piece.hpp"

namespace tokendex {

class PoolWriter {
 public:
  // These give a position in the pool.
  uint32_t add(WordSpan array);
  uint32_t add(const Piece& piece);

  [[nodiscard]] const Words& words() const { return words_; }

 private:
  void add_to(Words& record, const TokenSet& tokens);

  Words words_{0};
  HashTable<uint32_t> positions_;
};

// Nothing in the pool is checked until it is asked for. Both throw FormatError.
WordSpan array_at(const Words& pool, uint32_t position);
Piece piece_at(const std::shared_ptr<const Words>& pool, uint32_t position, const Lexicon& lexicon);

}  // namespace tokendex
