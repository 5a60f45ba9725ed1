#include "vocabulary/token_trie.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

namespace tokendex {
namespace {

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

TokenTrie::TokenTrie(TokenTexts texts)
    : TokenTrie(std::make_shared<const TokenTable>(std::move(texts)), {}) {}

TokenTrie::TokenTrie(const TokenTrie& other, WordSpan special) : TokenTrie(other.table_, special) {}

TokenTrie::TokenTrie(std::shared_ptr<const TokenTable> table, WordSpan special)
    : table_(std::move(table)), special_(mask_words()) {
  std::array counts = table_->byte_counts();
  for (const TokenId token : special) {
    if (token >= size()) throw std::invalid_argument("A special token is not among the tokens.");
    for (const uint8_t byte : text(token)) --counts[byte];
    if (text(token).empty()) continue;
    set_bit(special_, token);
    first_special_ = std::min(first_special_, token);
    last_special_ = std::max(last_special_, token);
  }
  for (uint32_t word = 0; word < special_.size(); ++word) {
    if (word > 0 && (special_[word - 1] & special_[word]) == UINT32_MAX) {
      ++special_runs_.back().count;
    } else if (special_[word] != 0) {
      special_runs_.push_back({word, 1, special_[word]});
    }
  }
  for (size_t byte = 0; byte < counts.size(); ++byte) {
    if (counts[byte] > 0) held_.add(static_cast<uint8_t>(byte));
    find_runs(static_cast<uint8_t>(byte));
  }
  find_longest();
  if (!single_.includes(held_)) find_characters();
}

void TokenTrie::find_runs(uint8_t byte) {
  uint32_t length = 1;
  for (TrieIndex node = Trie::kRoot; (node = trie().child(node, byte)) != Trie::kRoot; ++length) {
    if (text_token(trie(), node) == kNever) continue;
    if (length == 1) single_.add(byte);
    runs_[byte] = length;
  }
}

// The trie's last nodes are its deepest.
void TokenTrie::find_longest() {
  TrieIndex node = trie().size() - 1;
  while (node != Trie::kRoot && text_token(trie(), node) == kNever) --node;
  if (node != Trie::kRoot) longest_ = static_cast<uint32_t>(text(text_token(trie(), node)).size());
}

void TokenTrie::find_characters() {
  Words held(kCodePoints / 32);
  Words alone(held.size());
  for (TokenId token = 0; token < size(); ++token) {
    for (ByteSpan rest = text(token); !rest.empty();) {
      const uint32_t code = take_character(rest);
      if (code == kNever) return;
      set_bit(held, code);
      if (table_->characters(token) == 1) set_bit(alone, code);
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

bool TokenTrie::is_atom(TokenId token) const {
  const ByteSpan bytes = text(token);
  if (bytes.size() > 1 && std::ranges::all_of(bytes, [&](uint8_t byte) { return single_.contains(byte); })) {
    return false;
  }
  std::vector<bool> spelt(bytes.size() + 1);
  spelt[0] = true;
  for (size_t start = 0; start < bytes.size(); ++start) {
    TrieIndex node = Trie::kRoot;
    for (size_t end = start; spelt[start] && end < bytes.size() - size_t{start == 0}; ++end) {
      node = trie().child(node, bytes[end]);
      if (node == Trie::kRoot) break;
      if (text_token(trie(), node) != kNever) spelt[end + 1] = true;
    }
  }
  return !spelt.back();
}

const Trie& TokenTrie::atoms() const {
  return atoms_.get([&] {
    std::vector<TokenId> tokens;
    const auto try_token = [&](TokenId token) {
      if (!text(token).empty() && is_atom(token)) tokens.push_back(token);
    };
    if (single_.includes(held_)) {
      for (const TrieIndex node : trie().children(Trie::kRoot))
        std::ranges::for_each(trie().tokens(node), try_token);
      std::ranges::sort(tokens);
    } else {
      for (TokenId token = 0; token < size(); ++token) try_token(token);
    }
    return Trie(table_->texts(), tokens);
  });
}

}  // namespace tokendex
