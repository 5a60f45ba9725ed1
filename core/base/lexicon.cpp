#include "base/lexicon.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "base/threads.hpp"

namespace tokendex {
namespace {

TokenTexts checked(TokenTexts texts) {
  const Words& offsets = texts.offsets;
  if (offsets.size() < 2 || offsets.size() > Edge::kLabels || offsets.back() != texts.data.size() ||
      !std::ranges::is_sorted(offsets)) {
    throw std::invalid_argument("The offsets of the tokens do not divide their bytes.");
  }
  return texts;
}

template <class Predicate>
std::vector<TokenId> text_tokens(const TokenTexts& texts, Predicate is_wanted) {
  std::vector<TokenId> tokens;
  for (TokenId token = 0; token < texts.size(); ++token) {
    if (!texts[token].empty() && is_wanted(token)) tokens.push_back(token);
  }
  return tokens;
}

constexpr uint32_t kCodePoints = 0x110000;

// Takes a character off the bytes. kNever if they do not begin with a whole one.
uint32_t take_character(ByteSpan& bytes) {
  constexpr std::array<uint32_t, 5> kLowest{0, 0, 0x80, 0x800, 0x10000};  // [length]
  const auto ones = static_cast<size_t>(std::countl_one(bytes[0]));
  const size_t length = std::max(ones, size_t{1});
  if (ones == 1 || length >= kLowest.size() || length > bytes.size()) return kNever;
  uint32_t code = bytes[0] & (0x7FU >> ones);
  for (const uint8_t byte : bytes.subspan(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return kNever;
    code = code << 6 | (byte & 0x3FU);
  }
  bytes = bytes.subspan(length);
  return code >= kLowest[length] && code < kCodePoints ? code : kNever;
}

}  // namespace

Lexicon::Lexicon(TokenTexts texts)
    : texts_(checked(std::move(texts))), trie_(texts_, text_tokens(texts_, [](TokenId) { return true; })) {
  for (TrieIndex node = 1; node < trie_.size(); ++node) held_.add(trie_.byte(node));
  characters_.resize(size());
  short_texts_.resize(size());
  for (TokenId token = 0; token < size(); ++token) {
    const ByteSpan bytes = texts_[token];
    if (ShortText& text = short_texts_[token]; bytes.size() <= text.bytes.size()) {
      std::ranges::copy(bytes, text.bytes.begin());
      text.size = static_cast<uint8_t>(bytes.size());
    }
    if (bytes.empty()) continue;
    const auto length = static_cast<uint32_t>(bytes.size());
    const auto begun = std::ranges::count_if(bytes, [](uint8_t byte) { return (byte & 0xC0) != 0x80; });
    characters_[token] = static_cast<uint8_t>(std::min<ptrdiff_t>(begun, UINT8_MAX));
    most_characters_ = std::max(most_characters_, characters(token));
    longest_ = std::max(longest_, length);
    if (length == 1) single_.add(bytes[0]);
    if (std::ranges::all_of(bytes, [&](uint8_t byte) { return byte == bytes[0]; })) {
      runs_[bytes[0]] = std::max(runs_[bytes[0]], length);
    }
  }
  const size_t words = mask_words();
  up_to_.resize((most_characters_ + 1) * words);
  for (TokenId token = 0; token < size(); ++token) {
    set_bit(std::span(up_to_).subspan(characters(token) * words), token);
  }
  for (size_t word = words; word < up_to_.size(); ++word) up_to_[word] |= up_to_[word - words];
  if (!single_.includes(held_)) find_characters();
}

void Lexicon::find_characters() {
  Words held(kCodePoints / 32);
  Words alone(held.size());
  for (TokenId token = 0; token < size(); ++token) {
    for (ByteSpan rest = text(token); !rest.empty();) {
      const uint32_t code = take_character(rest);
      if (code == kNever) return;
      set_bit(held, code);
      if (characters(token) == 1) set_bit(alone, code);
    }
  }
  spells_characters_ = held == alone;
  for_each_bit(held, [&](uint32_t code) {
    if (held_characters_.empty() || held_characters_.back() != code) {
      held_characters_.insert(held_characters_.end(), {code, code});
    }
    ++held_characters_.back();
  });
}

bool Lexicon::is_atom(TokenId token) const {
  const ByteSpan bytes = text(token);
  if (bytes.size() > 1 && std::ranges::all_of(bytes, [&](uint8_t byte) { return single_.contains(byte); })) {
    return false;
  }
  std::vector<bool> spelt(bytes.size() + 1);
  spelt[0] = true;
  for (size_t start = 0; start < bytes.size(); ++start) {
    TrieIndex node = Trie::kRoot;
    for (size_t end = start; spelt[start] && end < bytes.size() - size_t{start == 0}; ++end) {
      node = trie_.child(node, bytes[end]);
      if (node == Trie::kRoot) break;
      if (!trie_.tokens(node).empty()) spelt[end + 1] = true;
    }
  }
  return !spelt.back();
}

std::vector<TokenId> Lexicon::holders(uint8_t byte) const {
  const std::string_view data(reinterpret_cast<const char*>(texts_.data.data()), texts_.data.size());
  std::vector<TokenId> tokens;
  for (size_t at = 0; (at = data.find(static_cast<char>(byte), at)) != std::string_view::npos;) {
    const auto end = std::ranges::upper_bound(texts_.offsets, at);
    tokens.push_back(static_cast<TokenId>(end - texts_.offsets.begin() - 1));
    at = *end;
  }
  return tokens;
}

const Subtrees& Lexicon::subtrees() const {
  if (const auto lock = lock_tables(); subtrees_) return *subtrees_;
  begin_long_work();
  auto made = std::make_unique<const Subtrees>(trie_);
  const auto lock = lock_tables();
  if (!subtrees_) subtrees_ = std::move(made);
  return *subtrees_;
}

const Trie& Lexicon::atoms() const {
  if (const auto lock = lock_tables(); atoms_) return *atoms_;
  begin_long_work();
  auto made = std::make_unique<Trie>(texts_, text_tokens(texts_, [&](TokenId id) { return is_atom(id); }));
  const auto lock = lock_tables();
  if (!atoms_) atoms_ = std::move(made);
  return *atoms_;
}

}  // namespace tokendex
