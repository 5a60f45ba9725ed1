// A search for the match with the fewest tokens, for a budget that is too small for the shortest completion.
// The shortest text is not always that match: `null` is one token where `""` may be two.
#pragma once

#include "engine/index.hpp"

namespace tokendex {

TokenPath find_fewest_tokens(Index& index, const State& start);

}  // namespace tokendex
