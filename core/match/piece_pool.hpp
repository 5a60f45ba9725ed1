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
  // These give a position in the pool. A piece must outlive the writer.
  uint32_t add(WordSpan array);
  uint32_t add(const Piece& piece);

  [[nodiscard]] const Words& words() const { return words_; }

 private:
  void add_to(Words& record, const TokenSet& tokens);

  Words words_{0};
  HashTable<uint32_t> positions_;
  HashTable<uint32_t> masks_;  // By their addresses. Many pieces borrow one mask, which is long to hash.
};

// Nothing in the pool is checked until it is asked for.
bool is_sound_array(WordSpan pool, uint32_t position);
bool is_sound_piece(WordSpan pool, uint32_t position, const Lexicon& lexicon);

// These take only what is sound.
inline WordSpan array_at(WordSpan pool, uint32_t position) {
  return pool.subspan(position + 1, pool[position]);
}
OwnedPiece piece_at(const std::shared_ptr<const Words>& pool, uint32_t position);
bool has_groups(WordSpan pool, uint32_t position);
Piece piece_without_groups(WordSpan pool, uint32_t position);

}  // namespace tokendex
