#include "draft/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "draft/transcript.hpp"

namespace tokendex {
namespace {

constexpr size_t kLongestWord = 128;
constexpr uint32_t kLongestDigitGroup = 3;
constexpr float kRanksPerChance = 12;  // By Zipf's law, the token of rank r has a chance of 1 / (12 r).

bool is_punctuation(uint8_t byte) {
  return !is_space(byte) && !is_letter(byte) && !is_digit(byte) && byte < kEosMark;
}

size_t end_of_run(ByteSpan text, size_t at, bool (*holds)(uint8_t)) {
  while (at < text.size() && holds(text[at])) ++at;
  return at;
}

// The last space of a run belongs to the word after it.
size_t end_of_spaces(ByteSpan text, size_t at) {
  const size_t end = end_of_run(text, at, is_space);
  return end > 1 && end < text.size() && text[end - 1] != '\n' ? end - 1 : end;
}

}  // namespace

size_t Encoder::word_size(ByteSpan text) const {
  text = text.first(std::min(text.size(), kLongestWord));
  if (text.size() < 2 || text[0] >= kEosMark) return std::min<size_t>(text.size(), 1);
  if (is_letter(text[0]) || (is_letter(text[1]) && !is_digit(text[0]) && text[0] != '\n'))
    return end_of_run(text, 1, is_letter);
  const size_t start = text[0] == ' ' ? 1 : 0;
  if (is_digit(text[start])) {
    const uint32_t group = std::max(vocabulary_.longest_run('0'), 1U);
    const size_t end = end_of_run(text, start, is_digit);
    return group <= kLongestDigitGroup ? std::min(end, start + group) : end;
  }
  if (!is_punctuation(text[start])) return end_of_spaces(text, 0);
  const size_t end = end_of_run(text, start, is_punctuation);
  return end < text.size() && text[end] == '\n' ? end_of_spaces(text, end) : end;
}

TrieIndex Encoder::node_of(ByteSpan bytes) const {
  TrieIndex node = Trie::kRoot;
  for (const uint8_t byte : bytes) {
    node = vocabulary_.trie().child(node, byte);
    if (node == Trie::kRoot) break;
  }
  return node;
}

// Of tokens with the same bytes, the first is mostly a fallback that the tokenizer does not use.
TokenId Encoder::token_at(TrieIndex node) const {
  for (const TokenId token : std::views::reverse(vocabulary_.trie().tokens(node))) {
    if (!vocabulary_.text(token).empty()) return token;
  }
  return kNever;
}

bool Encoder::encode_word(ByteSpan word, Words& tokens) const {
  if (const TokenId whole = token_of(word); whole != kNever) {
    tokens.push_back(whole);
    return true;
  }
  // A vocabulary of whole characters, with no bytes to fall back on, is mostly a Unigram model's.
  return vocabulary_.held_characters().empty() ? merge(word, tokens) : split(word, tokens);
}

// The likeliest tokens that spell the word. Such ids go by frequency, which falls about as one over the rank.
bool Encoder::split(ByteSpan word, Words& tokens) const {
  struct Way {
    float cost = INFINITY;
    TokenId first = kNever;
  };
  std::vector<Way> ways(word.size() + 1);  // [start]
  ways.back().cost = 0;
  for (size_t start = word.size(); start-- > 0;) {
    TrieIndex node = Trie::kRoot;
    for (size_t end = start + 1; end <= word.size(); ++end) {
      node = vocabulary_.trie().child(node, word[end - 1]);
      if (node == Trie::kRoot) break;
      const TokenId token = token_at(node);
      const float cost = std::log(kRanksPerChance * (static_cast<float>(token) + 1)) + ways[end].cost;
      if (token != kNever && cost < ways[start].cost) ways[start] = {cost, token};
    }
  }
  for (size_t at = 0; ways[at].first != kNever; at += vocabulary_.text(tokens.back()).size()) {
    tokens.push_back(ways[at].first);
  }
  return ways[0].first != kNever;
}

bool Encoder::merge(ByteSpan word, Words& tokens) const {
  struct Part {
    size_t start;
    size_t end;
    TokenId token;
    TokenId with_next = kNever;
  };
  std::vector<Part> parts;
  parts.reserve(word.size());
  for (size_t start = 0, end = 1; end <= word.size(); ++end) {
    const TokenId token = token_of(word.subspan(start, end - start));
    if (token != kNever) parts.push_back({std::exchange(start, end), end, token});
  }
  const auto look_ahead = [&](size_t i) {
    if (i >= parts.size()) return;
    const bool is_last = i + 1 == parts.size();
    parts[i].with_next = is_last ? kNever : token_of(word.first(parts[i + 1].end).subspan(parts[i].start));
  };
  for (size_t i = 0; i < parts.size(); ++i) look_ahead(i);
  while (parts.size() > 1) {
    const auto first = std::ranges::min_element(parts, {}, &Part::with_next);
    if (first->with_next == kNever) break;
    *first = {first->start, first[1].end, first->with_next};
    const auto merged = static_cast<size_t>(first - parts.begin());
    parts.erase(first + 1);
    look_ahead(merged);
    look_ahead(merged - 1);
  }
  for (const Part& part : parts) tokens.push_back(part.token);
  return !parts.empty() && parts.back().end == word.size();
}

}  // namespace tokendex
