// The tokens that, inside a string, lead to where no unused value is known. It reads no byte with the
// program. With "ab" and "ac" seen and only "x" left, the tokens  a  and  ab  are forbidden after the quote,
// and  x  is not.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "unique/unused_values.hpp"
#include "vocabulary/trie.hpp"

namespace tokendex {

class ScarceTokens {
 public:
  // Some value is unused after the bytes up to the node.
  ScarceTokens(const Trie& trie, TrieIndex node, const Unused& unused) : trie_(trie) { add(unused, node); }

  Words forbidden;
  // The subtrees that only a search can decide, each with the bytes from that node to its root.
  std::vector<std::pair<TrieIndex, std::vector<uint8_t>>> open;

 private:
  void add(const Unused& unused, TrieIndex node);
  void add_children(const Unused& unused, TrieIndex node);

  const Trie& trie_;
  std::vector<uint8_t> text_;
};

}  // namespace tokendex
