// Makes the partial mask of a frame that only calls and skips out of its callees', with no walk. At the start
// of an expression with many levels of operators, a step then looks up one, and not those of every level.
//
// In  sum ::= product ("+" product)*  it is that of  product , and that of the loop for what leaves  product
// .
#pragma once

#include <cstdint>
#include <optional>

#include "mask/partial_mask.hpp"
#include "program/program.hpp"

namespace tokendex {

class MaskGatherer;

// A broad rule has partial masks of its own, which then serve all its callers. Those of a counted one are
// large, and worth it only for whole tokens.
inline bool is_left_to_callees(const Program& program, const Frame& frame, const Rest& rest) {
  const std::span edges = program.edges_of(frame.node);
  if (frame.spelling != kSpelt || edges.empty() || edges[0].kind() != EdgeKind::kCall) return false;
  const Call& call = program.calls[edges[0].label()];
  return call.is_broad != 0 && (rest.is_whole() || call.counts == Counts{});
}

// For a frame that is left to its callees: whether one of them is too.
bool is_worth_composing(const Program& program, const Frame& frame, const Rest& rest);

// Nothing if the frame can read by itself, or `depth` compositions that wait for this one are too many. It
// adds to `work`, in nodes of the trie.
std::optional<OwnedMask> compose(const Program& program, const TokenTrie& vocabulary, MaskGatherer& gatherer,
                                 const Frame& frame, const Rest& rest, uint32_t depth, uint64_t& work);

}  // namespace tokendex
