// Which kinds of characters lie below each node of a trie. Where an automaton loops on all those, as in free
// text, a walk takes the subtree's tokens without reading them.
// With the tokens  a  ab  a1 , below  a  lie two tokens and two kinds: lower case and digits.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "vocabulary/trie.hpp"

namespace tokendex {

// A set of kinds, a bit for each. A kind is a script, a run of ASCII such as the digits, or one mark.
using Kinds = uint64_t;

struct Subtree {
  Kinds kinds = 0;  // Of the characters that tokens have after its root. Irregular if that is inside one.
  uint32_t first_token = 0;
  uint16_t token_count = 0;     // Those of its root aside. With more, it is irregular.
  uint8_t characters = 0;       // Up to its root,
  uint8_t most_characters = 0;  // and of any token.
};

class Subtrees {
 public:
  static constexpr int kKinds = 64;
  // The kind of a token that stops inside a character, or is no UTF-8. No automaton is said to loop on it.
  static constexpr int kIrregular = 0;

  // Its bytes, the first one lowest.
  using Character = uint32_t;

  explicit Subtrees(const Trie& trie);

  const Subtree& operator[](TrieIndex node) const { return subtrees_[node]; }
  [[nodiscard]] std::span<const TokenId> tokens(const Subtree& subtree) const {
    return std::span(tokens_).subspan(subtree.first_token, subtree.token_count);
  }
  // Those of the kind that the tokens hold.
  [[nodiscard]] std::span<const Character> characters(int kind) const { return characters_[kind]; }

 private:
  // The kind of the character that ends at each node.
  std::vector<uint8_t> decode(const Trie& trie);

  std::vector<Subtree> subtrees_;
  std::vector<TokenId> tokens_;  // Depth first.
  std::array<std::vector<Character>, kKinds> characters_;
};

}  // namespace tokendex
