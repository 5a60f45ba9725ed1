// Text to the tokens that a tokenizer would most likely give, from its vocabulary alone.
//
// Tokenizers cut a text into words, and merge each word's bytes in the order of the merged tokens' ids. Their
// cuts differ, but a vocabulary has no token across its own. So only the cuts that most share are made here:
//   {"max_size": 12}   is cut into   |{"|max|_size|":| 12|}|
// A vocabulary that has no token for  _size  or  12  splits those by itself.
#pragma once

#include <cstdint>
#include <vector>

#include "vocabulary/token_trie.hpp"

namespace tokendex {

class Encoder {
 public:
  explicit Encoder(const TokenTrie& vocabulary) : vocabulary_(vocabulary) {}

  // The length of the text's first word, which is not 0 unless the text is empty.
  [[nodiscard]] size_t word_size(ByteSpan text) const;
  // Adds the word's tokens. False if they spell only a beginning of it.
  bool encode_word(ByteSpan word, Words& tokens) const;
  // The trie's node for the bytes, or its root if no token begins so.
  [[nodiscard]] TrieIndex node_of(ByteSpan bytes) const;

 private:
  [[nodiscard]] TokenId token_at(TrieIndex node) const;
  [[nodiscard]] TokenId token_of(ByteSpan bytes) const { return token_at(node_of(bytes)); }
  bool merge(ByteSpan word, Words& tokens) const;
  bool split(ByteSpan word, Words& tokens) const;

  const TokenTrie& vocabulary_;
};

}  // namespace tokendex
