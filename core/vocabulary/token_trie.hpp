// A vocabulary's text tokens: those of a token table, less the special ones. All its indexes share one.
//
// The trie is the table's, so a walk meets special tokens too. With the tokens  a  ab  b , of which  ab  is
// an EOS, the partial mask of  ab+  holds  a  and  ab , and `drop_special` leaves  a .
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/byte_set.hpp"
#include "base/threads.hpp"
#include "vocabulary/token_table.hpp"

namespace tokendex {

class TokenTrie {
 public:
  // Throws std::invalid_argument unless the offsets divide the data.
  explicit TokenTrie(TokenTexts texts);
  // It shares the other's table, and has only these special tokens. Throws if one is not in the table.
  TokenTrie(const TokenTrie& other, WordSpan special);

  [[nodiscard]] const TokenTable& table() const { return *table_; }
  [[nodiscard]] uint32_t size() const { return table_->size(); }
  [[nodiscard]] uint32_t mask_words() const { return table_->mask_words(); }
  [[nodiscard]] const Trie& trie() const { return table_->trie(); }

  // Empty for a special token.
  [[nodiscard]] ByteSpan text(TokenId token) const {
    const bool is_special = token >= first_special_ && token <= last_special_ && has_bit(special_, token);
    return is_special ? ByteSpan() : table_->bytes(token);
  }
  // The first text token that ends at a node of the trie or of the atoms, or kNever.
  [[nodiscard]] TokenId text_token(const Trie& trie, TrieIndex node) const {
    for (const TokenId token : trie.tokens(node)) {
      if (!has_bit(special_, token)) return token;
    }
    return kNever;
  }
  void drop_special(std::span<uint32_t> mask) const {
    for (const auto [word, count, bits] : special_runs_) {
      if (count == 1) {
        mask[word] &= ~bits;
      } else {
        std::ranges::fill(mask.subspan(word, count), 0U);
      }
    }
  }

  [[nodiscard]] uint32_t longest() const { return longest_; }            // In bytes: no token sees further.
  [[nodiscard]] const ByteSet& held_bytes() const { return held_; }      // Those that some token holds.
  [[nodiscard]] const ByteSet& single_bytes() const { return single_; }  // Those that are tokens.
  // If some bytes are no tokens, but each token is whole characters: those characters, as sorted bounds.
  [[nodiscard]] WordSpan held_characters() const { return held_characters_; }
  // Whether there are such, and each is a token too.
  [[nodiscard]] bool spells_characters() const { return spells_characters_; }
  // The length of the longest token that only repeats the byte.
  [[nodiscard]] uint32_t longest_run(uint8_t byte) const { return runs_[byte]; }

  // The tokens that no others spell together. They spell all that the vocabulary can, and are few.
  [[nodiscard]] const Trie& atoms() const;

 private:
  // One word of a mask, or several that have every bit set.
  struct WordRun {
    uint32_t word;
    uint32_t count;
    uint32_t bits;
  };

  TokenTrie(std::shared_ptr<const TokenTable> table, WordSpan special);

  void find_runs(uint8_t byte);
  void find_longest();
  void find_characters();
  [[nodiscard]] bool is_atom(TokenId token) const;

  std::shared_ptr<const TokenTable> table_;
  Words special_;                      // A mask of those that are in the trie,
  std::vector<WordRun> special_runs_;  // and its words that are not 0.
  TokenId first_special_ = kNever;     // Most lie together, which spares a step a fetch from memory.
  TokenId last_special_ = 0;
  uint32_t longest_ = 1;
  ByteSet held_;
  ByteSet single_;
  Words held_characters_;
  bool spells_characters_ = false;
  std::array<uint32_t, 256> runs_{};
  Lazy<Trie> atoms_;
};

}  // namespace tokendex
