// Works out any frame's partial mask, by a walk of the trie beside a lazy automaton.
// For  [a-z]*0  and the tokens  ab  b0  0a  1a , it keeps  ab  and  b0 , and never looks below  1 .
#pragma once

#include <cstdint>
#include <optional>

#include "mask/partial_mask.hpp"
#include "parse/lazy_dfa.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

// `Dfa::walk` for the nodes of the rest.
template <class Visit>
void walk_rest(Dfa& dfa, const Trie& trie, const Rest& rest, Dfa::State start, Visit visit) {
  if (rest.is_whole()) dfa.walk(trie, Trie::kRoot, {start}, visit);
  dfa.spend(rest.exits.words().size() / 16);
  rest.exits.for_each([&](const Exit& exit) {
    if (!rest.window.holds(exit.ticks)) return;
    const Dfa::Place place = dfa.next({start}, exit.byte);
    if (place.state == Dfa::kDead) return;
    if (visit(exit.node, place)) dfa.walk(trie, exit.node, place, visit);
  });
}

// A counted or unordered frame must have a tally in place of its counts. It adds to `work`, in nodes of the
// trie.
OwnedMask walk_general(const Program& program, const TokenTrie& vocabulary, const Frame& frame,
                       const Rest& rest, uint64_t& work);
// The same for whole tokens, by way of their shapes. Nothing where that is slower.
std::optional<OwnedMask> walk_by_shapes(const Program& program, const TokenTrie& vocabulary,
                                        const Frame& frame, uint64_t& work);

}  // namespace tokendex
