// The automata of the expressions that can hide a dead end: intersections, complements and scopes.
//
// Only these are determinised by a compile, since only then is it known which of their states can finish.
// In the intersection of  ab|cd  and  .d , both can read  a , but it leaves  b  and  d , which share no text.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "base/hash.hpp"
#include "compile/derivatives.hpp"
#include "compile/expressions.hpp"
#include "program/counts.hpp"

namespace tokendex {

// The machine's texts whose numbers of symbols lie within the counts. Some states may be unable to finish.
struct Automaton {
  Machine machine;
  Counts counts;
  bool is_empty = false;
};

// [state] -> its row of `Lengths`, which is exact for every least count up to `least`.
std::vector<Words> finishing_lengths(const Machine& machine, uint32_t least, WorkLimit& limit);

class Automata {
 public:
  explicit Automata(Expressions& expressions) : expressions_(expressions), derivatives_(expressions) {}

  // Unless told to unroll, it keeps a repeat of one symbol that spans the whole text as a counter.
  const Automaton& of(Expr expr, bool unroll = false);
  // Whether `is_empty` takes at most this much more work.
  bool can_afford(Expr expr, uint64_t work, bool unroll);
  // A declared rule counts as having texts.
  bool is_empty(Expr expr, bool unroll = false);
  bool matches(Expr expr, WordSpan symbols);
  // Adds an expression of another compile, with the automata that were worked out for its parts there.
  Expr copy(const Automata& source, Expr root);

 private:
  Expr without_length(Expr expr, Counts& counts);
  Machine explore(Expr root);

  Expressions& expressions_;
  Derivatives derivatives_;
  std::deque<Automaton> automata_;
  HashTable<uint32_t> positions_;
  HashTable<bool> emptiness_;
};

}  // namespace tokendex
