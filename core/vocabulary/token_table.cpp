#include "vocabulary/token_table.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace tokendex {
namespace {

TokenTexts checked(TokenTexts texts) {
  const Words& offsets = texts.offsets;
  if (offsets.size() < 2 || offsets.size() > kMostTokens || offsets.back() != texts.data.size() ||
      !std::ranges::is_sorted(offsets)) {
    throw std::invalid_argument("The offsets of the tokens do not divide their bytes.");
  }
  return texts;
}

std::vector<TokenId> tokens_with_bytes(const TokenTexts& texts) {
  std::vector<TokenId> tokens;
  for (TokenId token = 0; token < texts.size(); ++token) {
    if (!texts[token].empty()) tokens.push_back(token);
  }
  return tokens;
}

}  // namespace

TokenTable::TokenTable(TokenTexts texts)
    : texts_(checked(std::move(texts))),
      trie_(texts_, tokens_with_bytes(texts_)),
      kinds_(trie_),
      subtrees_(trie_, kinds_),
      shapes_(trie_, kinds_),
      comma_tokens_(texts_) {
  characters_.resize(size());
  short_texts_.resize(size());
  for (TokenId token = 0; token < size(); ++token) {
    const ByteSpan bytes = texts_[token];
    if (ShortText& text = short_texts_[token]; bytes.size() <= text.bytes.size()) {
      std::ranges::copy(bytes, text.bytes.begin());
      text.size = static_cast<uint8_t>(bytes.size());
    }
    for (const uint8_t byte : bytes) ++byte_counts_[byte];
    characters_[token] = static_cast<uint8_t>(characters_in(bytes));
    most_characters_ = std::max(most_characters_, characters(token));
  }
  const size_t words = mask_words();
  up_to_.resize((most_characters_ + 1) * words);
  for (TokenId token = 0; token < size(); ++token) {
    set_bit(std::span(up_to_).subspan(characters(token) * words), token);
  }
  for (size_t word = words; word < up_to_.size(); ++word) up_to_[word] |= up_to_[word - words];
}

}  // namespace tokendex
