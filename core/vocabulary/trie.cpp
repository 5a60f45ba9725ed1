#include "vocabulary/trie.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace tokendex {
namespace {

// A token's id, below the byte by which it is being sorted: 0 if it has ended, or else 1 + the byte.
using Keyed = uint64_t;

// The ids ascend already, and a stable sort by the byte keeps them so.
void sort_by_byte(std::span<Keyed> run, std::vector<Keyed>& spare) {
  if (run.size() < 128) {
    std::ranges::sort(run);
    return;
  }
  std::array<uint32_t, 258> starts{};
  for (const Keyed keyed : run) ++starts[(keyed >> 32) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  spare.assign(run.begin(), run.end());
  for (const Keyed keyed : spare) run[starts[keyed >> 32]++] = keyed;
}

}  // namespace

Trie::Trie(const TokenTexts& texts, const std::vector<TokenId>& tokens) {
  struct Subtree {
    uint32_t first;
    uint32_t count;
    uint32_t depth;
  };
  std::vector<Keyed> order(tokens.begin(), tokens.end());
  std::vector<Keyed> spare;
  std::vector<Subtree> subtrees{{0, static_cast<uint32_t>(order.size()), 0}};
  bytes_.push_back(0);
  for (size_t node = 0; node < subtrees.size(); ++node) {
    const auto [first, count, depth] = subtrees[node];
    const std::span run = std::span(order).subspan(first, count);
    for (Keyed& keyed : run) {
      const ByteSpan text = texts[static_cast<TokenId>(keyed)];
      keyed = (depth < text.size() ? Keyed{1} + text[depth] : 0) << 32 | static_cast<TokenId>(keyed);
    }
    if (count > 1) sort_by_byte(run, spare);
    nodes_.push_back({size(), static_cast<uint32_t>(tokens_.size())});
    for (uint32_t i = 0; i < count; ++i) {
      const auto key = static_cast<uint32_t>(run[i] >> 32);
      if (key == 0) {
        tokens_.push_back(static_cast<TokenId>(run[i]));
      } else if (i > 0 && run[i - 1] >> 32 == key) {
        ++subtrees.back().count;
      } else {
        subtrees.push_back({first + i, 1, depth + 1});
        bytes_.push_back(static_cast<uint8_t>(key - 1));
      }
    }
  }
  nodes_.push_back({size(), static_cast<uint32_t>(tokens_.size())});
}

TrieIndex Trie::child(TrieIndex node, uint8_t byte) const {
  const auto found = children_between(node, byte, byte);
  return found.empty() ? kRoot : found.front();
}

}  // namespace tokendex
