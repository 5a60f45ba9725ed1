// Where a request holds a value, by where an example's request held the example's.
//
// After  Mara in Bergen.  with the answer  {"city": "Bergen"} , the city of  Ivo in Sofia.  is  Sofia : it
// has a capital too, follows the same word, and is not in the answer yet.
#pragma once

#include <cstdint>

#include "draft/transcript.hpp"

namespace tokendex {

struct Analogy {
  // In which requests the example's value stands.
  enum class Example : uint8_t { kInNone, kInItsOwn, kInBoth };

  Example example = Example::kInNone;
  size_t at = kNowhere;
  uint8_t likeness = 0;  // From 1 to 4.
};

// `example` is where a JSON value of the prompt begins.
Analogy find_analogy(const Transcript& transcript, size_t example);

}  // namespace tokendex
