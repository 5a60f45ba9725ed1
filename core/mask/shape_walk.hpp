// Finds where an automaton takes the tokens, by their shapes. Where it treats all characters of a kind alike,
// one of them stands for the rest, and so one text for thousands of tokens. Only the others are read.
// Under  [a-z]*[0-4] , the tokens  ab  and  xy  are taken as one, and  a1  and  a7  each by itself.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "parse/lazy_dfa.hpp"
#include "vocabulary/token_table.hpp"

namespace tokendex {

struct ShapeFindings {
  struct Inside {
    std::span<const TokenId> tokens;
    uint32_t characters;  // Of each.
    Dfa::Place place;
  };
  // The automaton accepts at the place, and then comes the node's byte, which can follow.
  struct Leaving {
    TrieIndex node;
    Dfa::Place place;
  };

  std::vector<Inside> inside;
  std::vector<Leaving> leaving;  // It may repeat one.
};

// Which tokens need their exits found: a counter may forbid one that stays inside.
enum class ExitsOf : bool { kOthers, kAllTokens };

// Nothing if so many tokens must be read that a walk of the trie is quicker.
std::optional<ShapeFindings> walk_shapes(const Program& program, const TokenTable& table, Dfa& dfa,
                                         Dfa::State start, const ByteSet& follow, ExitsOf exits_of);

}  // namespace tokendex
