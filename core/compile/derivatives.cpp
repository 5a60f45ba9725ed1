#include "compile/derivatives.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <stdexcept>

namespace tokendex {
namespace {

Derivative closed(Remainders remainders, bool accepts) {
  return {std::move(remainders), accepts ? kAnything : kNothing, accepts};
}

Remainders joined(Remainders first, const Remainders& second) {
  first.append(second.begin(), second.end());
  return first;
}

// The bounds of the term's repeats of the form {0,n}.
Words counts_of(Expressions& expressions, Expr term) {
  Words counts;
  for (; expressions.has(term, kHasCount); term = expressions.split(term).second) {
    expressions.limit().spend(1);
    const Expr head = expressions.split(term).first;
    if (expressions.has(head, kHasCount)) counts.push_back(expressions[head].counts.most);
  }
  return counts;
}

}  // namespace

Hash Derivatives::key(Expr expr, Context context) const {
  return hash_of(expr, expressions_.has(expr, kLooksBehind) ? context : kAtStart);
}

Derivative Derivatives::of(Expr expr) {
  wanted_.assign(1, {expr, kAtStart});
  while (!wanted_.empty()) {
    const auto [next, context] = wanted_.back();
    if (known_.find(key(next, context)) == nullptr) {
      attempt_ = wanted_.size();
      const Derivative found = derive(next, context);
      if (must_wait()) continue;
      expressions_.limit().spend(6 + found.remainders.size() / 2);
      const auto first = static_cast<uint32_t>(remainders_.size());
      const auto count = static_cast<uint32_t>(found.remainders.size());
      known_.insert(key(next, context), {first, count, found.condition, found.accepts});
      remainders_.insert(remainders_.end(), found.remainders.begin(), found.remainders.end());
    }
    wanted_.pop_back();
  }
  return known(expr, kAtStart);
}

Derivative Derivatives::known(Expr expr, Context context) {
  const Term term = expressions_[expr];
  if (term.kind == Kind::kChars) return {{{term.first, kEmpty}}};
  if (term.kind == Kind::kConcat && expressions_.kind(term.first) == Kind::kChars) {
    return {{{expressions_[term.first].first, term.second}}};
  }
  const Known* found = known_.find(key(expr, context));
  if (found == nullptr) {
    wanted_.emplace_back(expr, context);
    return {};
  }
  expressions_.limit().spend(1 + found->count / 4);
  const auto first = remainders_.begin() + found->first;
  return {{first, first + found->count}, found->condition, found->accepts};
}

Derivative Derivatives::derive(Expr expr, Context context) {
  const Term term = expressions_[expr];
  switch (term.kind) {
    case Kind::kConstant:
      return closed({}, term.first != 0);
    case Kind::kChars:
      return known(expr, context);
    case Kind::kConcat:
      return derive_concat(term, context);
    case Kind::kChoice:
      return derive_choice(expr, context);
    case Kind::kBoth:
      return derive_both(expr, context);
    case Kind::kRepeat:
      return derive_repeat(term, context);
    case Kind::kNot:
      return derive_not(term, context);
    case Kind::kAhead:
      return {{}, term.first, known(term.first, context).accepts};
    case Kind::kBehind: {
      if (term.first == kAtStart) return closed({}, context == kAtStart);
      const bool precedes = context != kAtStart && contains(expressions_.sets()[term.first], context);
      return closed({}, precedes != (term.second != 0));
    }
    case Kind::kScope:
      return derive_scope(term);
    case Kind::kState:
      return derive_state(expr);
    default:
      throw std::invalid_argument("A rule or a special token has no derivative.");
  }
}

Derivative Derivatives::derive_concat(const Term& term, Context context) {
  Derivative head = known(term.first, context);
  if (must_wait()) return {};
  if (head.condition == kNothing) return {then(std::move(head.remainders), term.second)};
  Derivative tail = known(term.second, context);
  if (head.condition != kAnything) {
    tail.remainders = provided(head.condition, tail.remainders, context);
    tail.condition = expressions_.intersection({head.condition, tail.condition});
  }
  if (must_wait()) return {};
  return {merge(joined(then(std::move(head.remainders), term.second), tail.remainders)), tail.condition,
          head.accepts && tail.accepts};
}

Derivative Derivatives::derive_choice(Expr expr, Context context) {
  Remainders all;
  Exprs conditions;
  bool accepts = false;
  for (const Expr option : expressions_.operands(expr, Kind::kChoice)) {
    const Derivative part = known(option, context);
    all.append(part.remainders.begin(), part.remainders.end());
    if (part.condition != kNothing) conditions.push_back(part.condition);
    accepts |= part.accepts;
  }
  if (must_wait()) return {};
  return {merge(all), expressions_.choice(conditions), accepts};
}

Derivative Derivatives::derive_repeat(const Term& term, Context context) {
  const Derivative body = known(term.first, context);
  if (must_wait()) return {};
  Remainders all = then(body.remainders, expressions_.repeat(term.first, term.counts.after(1)));
  if (term.counts.least > 1 && body.condition != kNothing) {
    // Empty matches here can stand for all that are still due.
    const Expr others = expressions_.repeat(term.first, {0, term.counts.after(2).most});
    all = merge(joined(std::move(all), provided(body.condition, then(body.remainders, others), context)));
  }
  if (term.counts.least == 0) return closed(std::move(all), true);
  return {std::move(all), body.condition, body.accepts};
}

Derivative Derivatives::derive_both(Expr expr, Context context) {
  const Exprs operands = expressions_.operands(expr, Kind::kBoth);
  Remainders all;
  bool accepts = true;
  for (const Expr operand : operands) {
    const Derivative part = known(operand, context);
    all.append(part.remainders.begin(), part.remainders.end());
    accepts &= part.accepts;
  }
  if (must_wait()) return {};
  const auto join = [&](const Exprs& rests) {
    return rests.size() == operands.size() ? expressions_.intersection(rests) : kNothing;
  };
  return closed(combine(all, join), accepts);
}

Derivative Derivatives::derive_not(const Term& term, Context context) {
  Derivative operand = known(term.first, context);
  if (must_wait()) return {};
  operand.remainders.push_back({expressions_[kAnySymbol].first, kNothing});
  const auto join = [&](const Exprs& rests) { return expressions_.complement(rests[0]); };
  return closed(combine(operand.remainders, join), !operand.accepts);
}

Derivative Derivatives::derive_scope(const Term& term) {
  Derivative body = known(term.first, term.second);
  if (must_wait()) return {};
  if (!expressions_.has(term.first, kLooksBehind)) {
    for (Remainder& remainder : body.remainders) remainder.rest = expressions_.scope(remainder.rest);
    return closed(gather(std::move(body.remainders)), body.accepts);
  }
  Charsets& sets = expressions_.sets();
  SetIds told_apart = expressions_.behind_sets();
  told_apart.push_back(expressions_[kAnySymbol].first);
  // Each context joins in as if it were a remainder.
  for (const auto& part : sets.partition(told_apart)) {
    body.remainders.push_back({part.symbols, sets[part.symbols][0]});
  }
  const auto join = [&](const Exprs& pair) {
    return pair.size() == 2 ? expressions_.scope(pair[0], pair[1]) : kNothing;
  };
  return closed(combine(body.remainders, join), body.accepts);
}

Derivative Derivatives::derive_state(Expr expr) {
  const Machine& machine = expressions_.machine_of(expr);
  const uint32_t state = expressions_[expr].second;
  Remainders all;
  for (const auto& arc : machine.arcs_of(state)) {
    all.push_back({arc.symbols, expressions_.state(expr, arc.target)});
  }
  return closed(merge(all), machine.accepting[state]);
}

// For each class of symbols, `join` gets the rests whose sets hold it, in their given order.
template <class Join>
Remainders Derivatives::combine(const Remainders& overlapping, Join join) {
  SmallVector<std::pair<SetId, uint32_t>> by_set;
  for (uint32_t i = 0; i < overlapping.size(); ++i) by_set.push_back({overlapping[i].symbols, i});
  expressions_.limit().spend_on_sort(by_set.size());
  std::ranges::sort(by_set);
  SetIds sets;
  SmallVector<uint32_t> firsts;
  for (uint32_t i = 0; i < by_set.size(); ++i) {
    if (i > 0 && by_set[i - 1].first == by_set[i].first) continue;
    sets.push_back(by_set[i].first);
    firsts.push_back(i);
  }
  firsts.push_back(static_cast<uint32_t>(by_set.size()));
  expressions_.limit().spend(4 + overlapping.size() / 2);

  Remainders disjoint;
  Exprs rests;
  for (const auto& part : expressions_.sets().partition(sets)) {
    rests.clear();
    for (const uint32_t holder : part.holders) {
      for (uint32_t i = firsts[holder]; i < firsts[holder + 1]; ++i) rests.push_back(by_set[i].second);
    }
    expressions_.limit().spend(1 + rests.size() / 4);
    expressions_.limit().spend_on_sort(rests.size());
    std::ranges::sort(rests);
    for (Expr& rest : rests) rest = overlapping[rest].rest;
    disjoint.push_back({part.symbols, join(rests)});
  }
  return gather(std::move(disjoint));
}

// One remainder for each distinct rest.
Remainders Derivatives::gather(Remainders disjoint) {
  disjoint.erase_if([](const Remainder& remainder) { return remainder.rest == kNothing; });
  if (disjoint.size() < 2) return disjoint;
  std::ranges::sort(disjoint, {}, [](const Remainder& each) { return std::pair(each.rest, each.symbols); });
  Remainders gathered;
  SetIds sets;
  for (size_t i = 0; i < disjoint.size(); ++i) {
    sets.push_back(disjoint[i].symbols);
    if (i + 1 < disjoint.size() && disjoint[i + 1].rest == disjoint[i].rest) continue;
    gathered.push_back({expressions_.sets().unite(sets), disjoint[i].rest});
    sets.clear();
  }
  return gathered;
}

Remainders Derivatives::merge(const Remainders& overlapping) {
  if (overlapping.size() < 2) return overlapping;
  return combine(overlapping, [&](const Exprs& rests) { return unite(rests); });
}

// Choices stay outermost, so that a union is a flat set of terms.
Remainders Derivatives::then(Remainders remainders, Expr tail) {
  for (Remainder& remainder : remainders) {
    if (expressions_.kind(remainder.rest) != Kind::kChoice) {
      remainder.rest = expressions_.concat(remainder.rest, tail);
      continue;
    }
    Exprs terms = expressions_.operands(remainder.rest, Kind::kChoice);
    for (Expr& term : terms) term = expressions_.concat(term, tail);
    remainder.rest = unite(terms);
  }
  return gather(std::move(remainders));
}

// The remainders, where the text from here on also matches the condition.
Remainders Derivatives::provided(Expr condition, const Remainders& remainders, Context context) {
  const Derivative checks = known(condition, context);
  if (must_wait()) return {};
  return combine(joined(checks.remainders, remainders), [&](const Exprs& pair) {
    if (pair.size() != 2) return kNothing;
    const Expr check = expressions_.ahead(pair[0]);
    Exprs terms = expressions_.operands(pair[1], Kind::kChoice);
    for (Expr& term : terms) term = expressions_.concat(check, term);
    return unite(terms);
  });
}

// A hash of the term, with the bounds of its repeats of the form {0,n} left out.
Hash Derivatives::form_of(Expr term) {
  Exprs chain;
  const Hash* known = nullptr;
  while (expressions_.has(term, kHasCount) && (known = forms_.find(hash_of(term))) == nullptr) {
    chain.push_back(term);
    term = expressions_.split(term).second;
  }
  expressions_.limit().spend(1 + 3 * chain.size());
  Hash form = known != nullptr ? *known : hash_of(term);
  for (const Expr part : std::views::reverse(chain)) {
    const Expr head = expressions_.split(part).first;
    const bool counts = expressions_.has(head, kHasCount);
    form = form.with(counts ? expressions_[head].first : head, counts);
    forms_.insert(hash_of(part), form);
  }
  return form;
}

// Of terms that have one form, adds those whose counts no other's include.
void Derivatives::keep_widest(const Exprs& alike, Exprs& kept) {
  std::vector<std::pair<Words, Expr>> terms;
  for (const Expr term : alike)
    terms.emplace_back(alike.size() > 1 ? counts_of(expressions_, term) : Words(), term);
  std::ranges::sort(terms, std::greater());
  std::vector<const Words*> widest;
  for (const auto& term : terms) {
    expressions_.limit().spend(2 + widest.size() * (1 + term.first.size() / 16) / 4);
    const auto includes = [&](const Words* other) {
      return std::ranges::equal(term.first, *other, std::less_equal());
    };
    if (std::ranges::any_of(widest, includes)) continue;
    widest.push_back(&term.first);
    kept.push_back(term.second);
  }
}

// Their choice, less the terms that another includes, as x{0,5}y includes x{0,3}y and y.
Expr Derivatives::unite(const Exprs& rests) {
  if (rests.size() == 1) return rests[0];
  const Expr whole = expressions_.choice(rests);
  const Exprs terms = expressions_.operands(whole, Kind::kChoice);
  Exprs tails;
  for (const Expr term : terms) {
    const auto [head, tail] = expressions_.split(term);
    if (head != term && expressions_.has(head, kNullable)) tails.push_back(tail);
  }
  expressions_.limit().spend(terms.size() / 2);
  std::ranges::sort(tails);
  Exprs kept;
  std::vector<std::pair<Hash, Expr>> counted;
  for (const Expr term : terms) {
    if (std::ranges::binary_search(tails, term)) continue;
    if (expressions_.has(term, kHasCount)) {
      counted.emplace_back(form_of(term), term);
    } else {
      kept.push_back(term);
    }
  }
  if (kept.size() == terms.size()) return whole;
  std::ranges::sort(counted);
  Exprs alike;
  for (size_t i = 0; i < counted.size(); ++i) {
    alike.push_back(counted[i].second);
    if (i + 1 < counted.size() && counted[i + 1].first == counted[i].first) continue;
    keep_widest(alike, kept);
    alike.clear();
  }
  return expressions_.choice(kept);
}

}  // namespace tokendex
