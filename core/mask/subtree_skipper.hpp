// Finds the subtrees in which a walk's state cannot change.
// Where  ab  and  a1  lie below  a , a walk of  [a-z0-9]*  takes both unread, and one of  [a-z]*  reads them.
#pragma once

#include <cstdint>
#include <vector>

#include "parse/lazy_dfa.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

class SubtreeSkipper {
 public:
  // In a loop, each character takes so many ticks.
  SubtreeSkipper(const TokenTrie& vocabulary, Dfa& dfa, const ByteSet& follow, uint32_t ticks)
      : vocabulary_(vocabulary), dfa_(dfa), follow_(follow), ticks_(ticks) {}

  // The node's subtree if each character in it leads from the state back to it, and none is an exit. It may
  // give null for such a one too.
  const Subtree* covered(Dfa::State state, TrieIndex node);
  [[nodiscard]] std::span<const TokenId> tokens(const Subtree& subtree) const {
    return subtrees_->tokens(subtree);
  }

 private:
  struct Tried {
    Kinds loop = 0;
    Kinds leave = Kinds{1} << CharacterKinds::kIrregular;
  };

  bool loops_on(Dfa::State state, int kind);

  const TokenTrie& vocabulary_;
  Dfa& dfa_;
  ByteSet follow_;
  uint32_t ticks_;
  const Subtrees* subtrees_ = nullptr;
  std::vector<Tried> tried_;  // [state]
  uint32_t nodes_ = 0;
  uint64_t characters_tried_ = 0;
};

}  // namespace tokendex
