// Works out the partial mask of a frame that allows few tokens, such as one inside a key.
//
// It follows the program's edges down the trie and backtracks. So it touches only the nodes that the frame
// can read, and builds no automaton, which would cost ten times the walk.
// For  name  and the tokens  n  na  no  x , it visits  n  and  na , and never  no  or  x .
#pragma once

#include <cstdint>
#include <optional>

#include "mask/partial_mask.hpp"
#include "program/program.hpp"

namespace tokendex {

inline constexpr uint32_t kMostNarrowWork = 4000;

// Nothing if the frame turns out broad or ambiguous, or takes more than so much work. A counted or unordered
// one must have a tally in place of its counts. It adds to `work`, in nodes of the trie.
std::optional<OwnedMask> walk_narrow(const Program& program, const TokenTrie& vocabulary, const Frame& frame,
                                     const Rest& rest, uint64_t& work, uint32_t most_work = kMostNarrowWork);

}  // namespace tokendex
