// The stored form of partial masks: arrays of words, each with its length before it, which name one another
// by position. Equal arrays are stored once.
// So {7, 8}, {9} and {7, 8} again make the pool  0  2 7 8  1 9 , at the positions 1, 4 and 1.
#pragma once

#include <cstdint>
#include <memory>

#include "base/hash.hpp"
#include "mask/partial_mask.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

// A partial mask is its tokens, exits, reach, completion bytes and `by_characters`, and then its groups.
inline constexpr size_t kMaskWords = 7;

class PoolWriter {
 public:
  // These give a position in the pool. A partial mask must outlive the writer.
  uint32_t add(WordSpan array);
  uint32_t add(const PartialMask& partial);

  [[nodiscard]] const Words& words() const { return words_; }

 private:
  void add_to(Words& record, const TokenSet& tokens);

  Words words_{0};
  HashTable<uint32_t> positions_;
  HashTable<uint32_t>
      masks_;  // By their addresses. Many partial masks borrow one mask, which is long to hash.
};

// Nothing in the pool is checked until it is asked for.
bool is_sound_array(WordSpan pool, uint32_t position);
bool is_sound_mask(WordSpan pool, uint32_t position, const TokenTrie& vocabulary);

// It takes only what is sound.
inline PartialMask mask_at(WordSpan pool, uint32_t position) {
  const WordSpan record = array_at(pool, position);
  return {tokens_at(pool, record),
          {pool, record.subspan(kMaskWords)},
          Exits(array_at(pool, record[3])),
          record[4],
          record[5],
          record[6] != 0};
}

// A copy in a pool of its own, with these groups in place of the partial mask's.
OwnedMask packed(const PartialMask& partial, std::span<const Group> groups);

}  // namespace tokendex
