#include "compile/automata.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tokendex {
namespace {

// [state] -> the fewest arcs to an accepting state, or kNever.
Words distances(const Machine& machine) {
  Words firsts(machine.size() + 2);
  for (const auto& arc : machine.arcs) ++firsts[arc.target + 2];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  Words sources(machine.arcs.size());
  Words found(machine.size(), kNever);
  Words order;
  for (uint32_t state = 0; state < machine.size(); ++state) {
    for (const auto& arc : machine.arcs_of(state)) sources[firsts[arc.target + 1]++] = state;
    if (machine.accepting[state]) {
      found[state] = 0;
      order.push_back(state);
    }
  }
  for (size_t i = 0; i < order.size(); ++i) {
    for (uint32_t at = firsts[order[i]]; at < firsts[order[i] + 1]; ++at) {
      if (found[sources[at]] != kNever) continue;
      found[sources[at]] = found[order[i]] + 1;
      order.push_back(sources[at]);
    }
  }
  return found;
}

// The shortest form of a row, so that equal lengths are equal rows.
void shorten(Words& row) {
  const auto at = [&](size_t least) { return row[1 + least]; };
  size_t cycle = row[0];
  size_t size = row.size() - 1;
  if (std::all_of(row.begin() + 1 + row[0], row.end(), [&](uint32_t each) { return each == row.back(); })) {
    size = cycle + 1;
  }
  for (; cycle > 0 && at(cycle - 1) == at(size - 1); --cycle) --size;
  row.resize(1 + size);
  row[0] = static_cast<uint32_t>(cycle);
}

}  // namespace

std::vector<Words> finishing_lengths(const Machine& machine, uint32_t least, WorkLimit& limit) {
  std::vector<Words> rows(machine.size(), Words{least});
  HashTable<uint32_t> seen;
  Words excess = distances(machine);
  for (uint32_t count = 0;; ++count) {
    limit.spend(4 + (size_t{2} * machine.size() + machine.arcs.size()) / 4);
    if (const auto [earlier, is_new] = seen.insert(Hash{}.with_all(excess), count); !is_new) {
      for (Words& row : rows) row[0] = *earlier;
      break;
    }
    for (uint32_t state = 0; state < machine.size(); ++state) rows[state].push_back(excess[state]);
    if (count == least) break;
    Words next(machine.size(), kNever);
    for (uint32_t state = 0; state < machine.size(); ++state) {
      for (const auto& arc : machine.arcs_of(state)) next[state] = std::min(next[state], excess[arc.target]);
    }
    excess = std::move(next);
  }
  for (Words& row : rows) shorten(row);
  return rows;
}

const Automaton& Automata::of(Expr expr, bool unroll) {
  if (const uint32_t* known = positions_.find(hash_of(expr))) return automata_[*known];
  Automaton automaton;
  Expr root = expressions_.scope(expr);
  if (!unroll) root = without_length(root, automaton.counts);
  automaton.machine = explore(automaton.counts.least <= automaton.counts.most ? root : kNothing);
  const auto rows = finishing_lengths(automaton.machine, automaton.counts.least, expressions_.limit());
  automaton.is_empty = !Lengths(rows[0]).fit(automaton.counts);
  positions_.insert(hash_of(expr), static_cast<uint32_t>(automata_.size()));
  return automata_.emplace_back(std::move(automaton));
}

// Takes the bounds on the whole text's length out of the expression, and puts them into `counts`.
Expr Automata::without_length(Expr expr, Counts& counts) {
  Exprs pending{expr};
  Exprs operands;
  while (!pending.empty()) {
    const Expr operand = pending.back();
    const Term term = expressions_[operand];
    pending.pop_back();
    expressions_.limit().spend(1);
    if (term.kind == Kind::kBoth) {
      const Exprs inner = expressions_.operands(operand, Kind::kBoth);
      pending.append(inner);
    } else if (term.kind == Kind::kRepeat && expressions_.kind(term.first) == Kind::kChars &&
               (term.counts.least > 1 || term.counts.most < kUnbounded)) {
      counts = {std::max(counts.least, term.counts.least), std::min(counts.most, term.counts.most)};
      operands.push_back(expressions_.repeat(term.first, {}));
    } else if (const auto [head, tail] = expressions_.split(term.kind == Kind::kScope ? term.first : kEmpty);
               expressions_.kind(head) == Kind::kAhead) {
      // A lookahead at the start is one more operand.
      pending.push_back(expressions_.scope(expressions_[head].first, term.second));
      pending.push_back(expressions_.scope(tail, term.second));
    } else {
      operands.push_back(operand);
    }
  }
  expr = expressions_.intersection(operands);
  if (expressions_[expr].longest <= counts.most && counts.least <= counts.most) counts.most = kUnbounded;
  return expr;
}

Machine Automata::explore(Expr root) {
  Machine machine;
  Exprs order{root};
  HashTable<uint32_t> states;
  states.insert(hash_of(root), 0);
  const Charsets& sets = expressions_.sets();
  for (size_t state = 0; state < order.size(); ++state) {
    Derivative derivative = derivatives_.of(order[state]);
    expressions_.limit().spend(4 + derivative.remainders.size());
    expressions_.limit().check_states(order.size());
    // In an order that is the same in every compile, so that like automata share their partial masks.
    std::ranges::sort(derivative.remainders, {},
                      [&](const Remainder& each) { return sets[each.symbols][0]; });
    for (const auto& [symbols, rest] : derivative.remainders) {
      const auto [target, is_new] = states.insert(hash_of(rest), static_cast<uint32_t>(order.size()));
      if (is_new) order.push_back(rest);
      machine.arcs.push_back({symbols, *target});
    }
    machine.add_state(derivative.accepts);
  }
  return machine;
}

bool Automata::can_afford(Expr expr, uint64_t work, bool unroll) {
  WorkLimit& limit = expressions_.limit();
  bool can = true;
  limit.begin_share(work);
  try {
    is_empty(expr, unroll);
  } catch (const WorkLimit::ShareSpent&) {
    can = false;
  } catch (...) {
    limit.end_share();
    throw;
  }
  limit.end_share();
  return can;
}

bool Automata::is_empty(Expr expr, bool unroll) {
  const auto verdict = [&](Expr part) -> const bool* {
    static constexpr bool kHasTexts = false;
    return expressions_.has(part, kMayDeadEnd) ? emptiness_.find(hash_of(part)) : &kHasTexts;
  };
  expr = expressions_.scope(expr);
  Exprs pending{expr};
  while (!pending.empty()) {
    const Expr next = pending.back();
    if (verdict(next) != nullptr) {
      pending.pop_back();
      continue;
    }
    const Term term = expressions_[next];
    Exprs parts;
    if (term.kind == Kind::kChoice) parts = expressions_.operands(next, Kind::kChoice);
    if (term.kind == Kind::kConcat) parts = {term.first, term.second};
    if (term.kind == Kind::kRule || term.kind == Kind::kRepeat) parts = {term.first};
    expressions_.limit().spend(3 + parts.size());
    const size_t waiting = pending.size();
    size_t empty = 0;
    for (const Expr part : parts) {
      const bool* known = verdict(part);
      if (known == nullptr) pending.push_back(part);
      empty += known != nullptr && *known;
    }
    if (pending.size() > waiting) continue;
    const bool none = term.kind == Kind::kChoice ? empty == parts.size() : empty > 0;
    emptiness_.insert(hash_of(next),
                      parts.empty() ? of(next, unroll).is_empty : none && !expressions_.has(next, kNullable));
  }
  return *verdict(expr);
}

Expr Automata::copy(const Automata& source, Expr root) {
  const Words copies = expressions_.copy(source.expressions_, root);
  for (Expr expr = 0; expr <= root && !source.automata_.empty(); ++expr) {
    const uint32_t* known = copies[expr] == kNever ? nullptr : source.positions_.find(hash_of(expr));
    if (known == nullptr || positions_.find(hash_of(copies[expr])) != nullptr) continue;
    const auto& [machine, counts, is_empty] = source.automata_[*known];
    automata_.push_back({expressions_.copy_machine(source.expressions_, machine), counts, is_empty});
    positions_.insert(hash_of(copies[expr]), static_cast<uint32_t>(automata_.size() - 1));
  }
  return copies[root];
}

bool Automata::matches(Expr expr, WordSpan symbols) {
  expr = expressions_.scope(expr);
  for (const Symbol symbol : symbols) {
    const Remainders remainders = derivatives_.of(expr).remainders;
    const auto found = std::ranges::find_if(remainders, [&](const Remainder& each) {
      return contains(expressions_.sets()[each.symbols], symbol);
    });
    expressions_.limit().spend(2);
    if (found == remainders.end()) return false;
    expr = found->rest;
  }
  return derivatives_.of(expr).accepts;
}

}  // namespace tokendex
