// Every token of a tokenizer, in the forms that the engine reads. The special ones are among them, so nothing
// here depends on which tokens are special or an EOS, and vocabularies that differ only in that share one.
// All are made at once, since no step of a batch should wait for one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "vocabulary/comma_tokens.hpp"
#include "vocabulary/shapes.hpp"
#include "vocabulary/subtrees.hpp"
#include "vocabulary/trie.hpp"

namespace tokendex {

// How many characters begin in the text, up to 255.
inline uint32_t characters_in(ByteSpan text) {
  uint32_t begun = 0;
  for (const uint8_t byte : text) begun += uint32_t{(byte & 0xC0) != 0x80};
  return std::min<uint32_t>(begun, UINT8_MAX);
}

class TokenTable {
 public:
  // Throws std::invalid_argument unless the offsets divide the data.
  explicit TokenTable(TokenTexts texts);

  [[nodiscard]] uint32_t size() const { return texts_.size(); }
  [[nodiscard]] uint32_t mask_words() const { return (size() + 31) / 32; }
  [[nodiscard]] const TokenTexts& texts() const { return texts_; }
  [[nodiscard]] ByteSpan bytes(TokenId token) const {
    const ShortText& text = short_texts_[token];
    return text.size <= text.bytes.size() ? ByteSpan(text.bytes).first(text.size) : texts_[token];
  }
  [[nodiscard]] const Trie& trie() const { return trie_; }
  // These three are of the trie.
  [[nodiscard]] const CharacterKinds& kinds() const { return kinds_; }
  [[nodiscard]] const Subtrees& subtrees() const { return subtrees_; }
  [[nodiscard]] const Shapes& shapes() const { return shapes_; }
  [[nodiscard]] const CommaTokens& comma_tokens() const { return comma_tokens_; }

  // [byte] -> how often it stands in the tokens
  [[nodiscard]] const std::array<uint32_t, 256>& byte_counts() const { return byte_counts_; }

  [[nodiscard]] uint32_t characters(TokenId token) const { return characters_[token]; }
  [[nodiscard]] uint32_t most_characters() const { return most_characters_; }
  // The mask of the tokens in which at most so many characters begin.
  [[nodiscard]] WordSpan up_to(uint32_t characters) const {
    return WordSpan(up_to_).subspan(size_t{characters} * mask_words(), mask_words());
  }

 private:
  // A step's token is seldom in the processor's cache. Most then cost one fetch from memory, and not two.
  struct ShortText {
    std::array<uint8_t, 7> bytes{};
    uint8_t size = UINT8_MAX;  // If the text is longer.
  };

  TokenTexts texts_;
  std::vector<ShortText> short_texts_;
  Trie trie_;
  CharacterKinds kinds_;
  Subtrees subtrees_;
  Shapes shapes_;
  CommaTokens comma_tokens_;
  std::array<uint32_t, 256> byte_counts_{};
  std::vector<uint8_t> characters_;
  uint32_t most_characters_ = 0;
  Words up_to_;
};

}  // namespace tokendex
