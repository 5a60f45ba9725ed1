// Which kinds of characters lie below each node of a trie. Where an automaton loops on all those, as in free
// text, a walk takes the subtree's tokens without reading them.
// With the tokens  a  ab  a1 , below  a  lie two tokens and two kinds: lower case and digits.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "vocabulary/character_kinds.hpp"
#include "vocabulary/trie.hpp"

namespace tokendex {

// A set of kinds, a bit for each.
using Kinds = uint64_t;

struct Subtree {
  Kinds kinds = 0;  // Of the characters that tokens have after its root. Irregular if that is inside one.
  uint32_t first_token = 0;
  uint16_t token_count = 0;     // Those of its root aside. It stops at its greatest, which is irregular.
  uint8_t characters = 0;       // Up to its root,
  uint8_t most_characters = 0;  // and of any token.
};

class Subtrees {
 public:
  Subtrees(const Trie& trie, const CharacterKinds& kinds);

  const Subtree& operator[](TrieIndex node) const { return subtrees_[node]; }
  [[nodiscard]] std::span<const TokenId> tokens(const Subtree& subtree) const {
    return std::span(tokens_).subspan(subtree.first_token, subtree.token_count);
  }

 private:
  std::vector<Subtree> subtrees_;
  std::vector<TokenId> tokens_;  // Depth first.
};

}  // namespace tokendex
