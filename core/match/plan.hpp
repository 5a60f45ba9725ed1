// A search for the match with the fewest tokens, for a budget that is too small for the closing text. The
// shortest text is not always that match: `null` is one token where `""` may be two.
#pragma once

#include <cstdint>

#include "base/hash.hpp"
#include "match/state.hpp"

namespace tokendex {

class Index;

// The way from a state to where the closing text takes over.
struct Plan {
  struct Step {
    TokenId token = 0;
    uint32_t tokens = 0;  // To the end of the match, this one included.
  };

  HashTable<Step> steps;  // By the state before.
};

Plan find_plan(Index& index, const State& start);

}  // namespace tokendex
