// A draft: guess the text a byte at a time while it is likely, encode it as a whole, and keep the tokens that
// the matcher takes. Nothing is remembered, so the same request gives the same draft.
//
// After  {"name": "Ada  the closing quote has a chance of 0.4, and  , "age":  then 0.9. No digit is likely
// enough, so the draft is  |",| "|age|":| |  with chances from 0.4 to 0.36.
#pragma once

#include <cstdint>
#include <vector>

#include "draft/guesser.hpp"

namespace tokendex {

struct Draft {
  Words tokens;
  std::vector<float> chances;  // For each token, that it and all before it are kept.
};

struct DraftLimits {
  size_t max_tokens;
  float least_chance;
  uint64_t max_step_work;  // Where that is spent, the draft ends.
};

Draft make_draft(const DraftRequest& request, const DraftLimits& limits);

// For fitting the weights: each choice on the way through the first `count` of the tokens that the answer
// goes on with. An option is a row of whether it is a choice's first, whether it came true, and its rows of
// weights.
Words choices_along(const DraftRequest& request, WordSpan tokens, size_t count);

}  // namespace tokendex
