// Tokens as a trie in breadth-first order: a node's children are a run, and a walk only ever moves forward.
// With the tokens  a  ab  ac  ba , the nodes from 1 on are  a  b  ab  ac  ba , and the children of 1 are 3-4.
#pragma once

#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

#include "base/words.hpp"

namespace tokendex {

using TrieIndex = uint32_t;

// Each token's bytes. An unused id has none.
struct TokenTexts {
  std::vector<uint8_t> data;
  Words offsets;  // [token + 1]

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(offsets.size() - 1); }
  ByteSpan operator[](TokenId token) const {
    return ByteSpan(data).subspan(offsets[token], offsets[token + 1] - offsets[token]);
  }
};

// Stored partial masks name its nodes, so the numbering is part of their format.
class Trie {
 public:
  static constexpr TrieIndex kRoot = 0;

  // None of the tokens is empty.
  Trie(const TokenTexts& texts, const std::vector<TokenId>& tokens);

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(bytes_.size()); }
  [[nodiscard]] uint8_t byte(TrieIndex node) const { return bytes_[node]; }
  [[nodiscard]] bool has_children(TrieIndex node) const { return !children(node).empty(); }
  [[nodiscard]] std::ranges::iota_view<TrieIndex, TrieIndex> children(TrieIndex node) const {
    return {nodes_[node].first_child, nodes_[node + 1].first_child};
  }

  [[nodiscard]] std::ranges::iota_view<TrieIndex, TrieIndex> children_between(TrieIndex node, uint8_t first,
                                                                              uint8_t last) const {
    const TrieIndex stop = nodes_[node + 1].first_child;
    const TrieIndex from = first_from(nodes_[node].first_child, stop, first);
    TrieIndex to = from;
    while (to < stop && bytes_[to] <= last) ++to;
    return {from, to};
  }

  // Those that end at the node. Several tokens may have the same bytes.
  [[nodiscard]] std::span<const TokenId> tokens(TrieIndex node) const {
    const uint32_t first = nodes_[node].first_token;
    return std::span(tokens_).subspan(first, nodes_[node + 1].first_token - first);
  }

  // Whether `holds(token)` for each token that ends at the node or below it. The shorter ones come first.
  template <class Test>
  bool all_tokens_from(TrieIndex node, Test holds) const {
    for (TrieIndex first = node, stop = node + 1; first < stop;) {
      for (uint32_t at = nodes_[first].first_token; at < nodes_[stop].first_token; ++at) {
        if (!holds(tokens_[at])) return false;
      }
      first = nodes_[first].first_child;
      stop = nodes_[stop].first_child;
    }
    return true;
  }

  // kRoot if there is none.
  [[nodiscard]] TrieIndex child(TrieIndex node, uint8_t byte) const;

 private:
  struct TrieNode {
    TrieIndex first_child;
    uint32_t first_token;
  };

  // The first of these siblings whose byte is at least this one. No branch depends on their bytes.
  [[nodiscard]] TrieIndex first_from(TrieIndex first, TrieIndex stop, uint8_t byte) const {
    if (first == stop) return stop;
    for (uint32_t count = stop - first; count > 1; count -= count / 2) {
      first += bytes_[first + count / 2 - 1] < byte ? count / 2 : 0;
    }
    return first + uint32_t{bytes_[first] < byte};
  }

  std::vector<TrieNode> nodes_;  // And one more.
  std::vector<uint8_t> bytes_;   // [node] -> the byte that leads to it
  std::vector<TokenId> tokens_;
};

}  // namespace tokendex
