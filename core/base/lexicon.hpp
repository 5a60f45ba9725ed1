// A vocabulary's text tokens, in the forms that the engine reads. All its indexes share one.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/byte_set.hpp"
#include "base/subtrees.hpp"
#include "base/trie.hpp"

namespace tokendex {

class Lexicon {
 public:
  // Throws std::invalid_argument unless the offsets divide the data.
  explicit Lexicon(TokenTexts texts);

  [[nodiscard]] uint32_t size() const { return texts_.size(); }
  [[nodiscard]] uint32_t mask_words() const { return (size() + 31) / 32; }
  [[nodiscard]] ByteSpan text(TokenId token) const {
    const ShortText& text = short_texts_[token];
    return text.size <= text.bytes.size() ? ByteSpan(text.bytes).first(text.size) : texts_[token];
  }
  [[nodiscard]] const Trie& trie() const { return trie_; }
  [[nodiscard]] uint32_t longest() const { return longest_; }  // In bytes: no token sees further.

  [[nodiscard]] const ByteSet& held_bytes() const { return held_; }      // Those that some token holds.
  [[nodiscard]] const ByteSet& single_bytes() const { return single_; }  // Those that are tokens.
  // If some bytes are no tokens, but each token is whole characters: those characters, as sorted bounds.
  [[nodiscard]] WordSpan held_characters() const { return held_characters_; }
  // Whether there are such, and each is a token too.
  [[nodiscard]] bool spells_characters() const { return spells_characters_; }
  // The tokens that hold the byte, in order.
  [[nodiscard]] std::vector<TokenId> holders(uint8_t byte) const;
  // The length of the longest token that only repeats the byte.
  [[nodiscard]] uint32_t longest_run(uint8_t byte) const { return runs_[byte]; }

  // How many characters begin in the token, up to 255.
  [[nodiscard]] uint32_t characters(TokenId token) const { return characters_[token]; }
  [[nodiscard]] uint32_t most_characters() const { return most_characters_; }
  // The mask of the tokens in which at most so many characters begin.
  [[nodiscard]] WordSpan up_to(uint32_t characters) const {
    return WordSpan(up_to_).subspan(size_t{characters} * mask_words(), mask_words());
  }

  // The tokens that no others spell together. They spell all that the vocabulary can, and are few.
  [[nodiscard]] const Trie& atoms() const;
  // Of the trie.
  [[nodiscard]] const Subtrees& subtrees() const;

 private:
  // A step's token is seldom in the processor's cache. Most then cost one fetch from memory, and not two.
  struct ShortText {
    std::array<uint8_t, 7> bytes{};
    uint8_t size = UINT8_MAX;  // If the text is longer.
  };

  void find_characters();
  [[nodiscard]] bool is_atom(TokenId token) const;

  TokenTexts texts_;
  std::vector<ShortText> short_texts_;
  Trie trie_;
  uint32_t longest_ = 1;
  ByteSet held_;
  ByteSet single_;
  Words held_characters_;
  bool spells_characters_ = false;
  std::array<uint32_t, 256> runs_{};
  std::vector<uint8_t> characters_;
  uint32_t most_characters_ = 0;
  Words up_to_;
  mutable std::unique_ptr<const Trie> atoms_;
  mutable std::unique_ptr<const Subtrees> subtrees_;
};

}  // namespace tokendex
