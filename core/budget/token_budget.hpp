// How many tokens a generation may still take, its EOS included.
#pragma once

#include <algorithm>
#include <memory>

#include "base/hash.hpp"
#include "program/counts.hpp"

namespace tokendex {

// The way from a state to where the shortest completion takes over.
struct TokenPath {
  struct Step {
    TokenId token = 0;
    uint32_t tokens = 0;  // To the end of the match, this one included.
  };

  HashTable<Step> steps;  // By the state before.
};

struct TokenBudget {
  uint32_t tokens = kUnbounded;
  std::shared_ptr<const TokenPath> path;  // If it began with too few for the shortest completion.

  [[nodiscard]] bool is_bounded() const { return tokens != kUnbounded; }
  [[nodiscard]] TokenBudget after(uint32_t taken) const {
    return {is_bounded() ? tokens - std::min(tokens, taken) : tokens, path};
  }
};

}  // namespace tokendex
