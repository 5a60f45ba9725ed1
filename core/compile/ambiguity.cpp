#include "compile/ambiguity.hpp"

#include <algorithm>
#include <ranges>

namespace tokendex {
namespace {

constexpr float kMostPlaces = 200;
constexpr float kMostCounts = 2048;
constexpr float kPlacesOfSymbol = 1.0F / 32;  // Few texts overlap themselves.
constexpr uint32_t kMostCases = 4;            // Of one letter.
constexpr float kCountless = 1e15F;

Exprs parts_of(Expressions& expressions, Expr expr) {
  const Term term = expressions[expr];
  if (term.kind == Kind::kChoice) return expressions.factored(expr);
  if (term.kind == Kind::kConcat) return {term.first, term.second};
  return term.kind == Kind::kRepeat ? Exprs{term.first} : Exprs{};
}

}  // namespace

bool Ambiguity::Weight::is_heavy() const { return places > kMostPlaces || counts / largest > kMostCounts; }

Expr Ambiguity::with_few_threads(Expr body) {
  if (!weight(body).is_heavy()) return body;
  Exprs parts;
  for (; expressions_.has(body, kHasCalls); body = expressions_.split(body).second) {
    parts.push_back(expressions_.split(body).first);
  }
  parts.push_back(body);
  body = kEmpty;
  for (Expr part : std::views::reverse(parts)) {
    if (!expressions_.has(part, kHasCalls) && weight(part).is_heavy() && outlook_of(part).is_ambiguous) {
      part = expressions_.determinised(part);
      automata_.of(part);
    }
    body = expressions_.concat(part, body);
  }
  return body;
}

Ambiguity::Weight Ambiguity::weight(Expr expr) {
  while (weights_.size() <= expr) weights_.push_back(weigh(static_cast<Expr>(weights_.size())));
  return weights_[expr];
}

Ambiguity::Weight Ambiguity::weigh(Expr expr) {
  const Term term = expressions_[expr];
  if (term.kind == Kind::kChars) {
    const bool is_letter = expressions_.sets().size_of(term.first) <= kMostCases;
    return {is_letter ? kPlacesOfSymbol : 1, 1, 1, is_letter};
  }
  Weight sum{0, 1, 1, term.kind == Kind::kConcat || term.kind == Kind::kConstant};
  float longest_word = 0;
  const auto add = [&](Expr part) {
    const Weight& other = weights_[part];
    if (term.kind == Kind::kChoice && other.is_word) {
      longest_word = std::max(longest_word, other.places);
    } else {
      sum.places += other.places;
    }
    if (std::pair(other.counts / other.largest, other.counts) >
        std::pair(sum.counts / sum.largest, sum.counts)) {
      sum.counts = other.counts;
      sum.largest = other.largest;
    }
    sum.is_word &= other.is_word;
  };
  if (term.kind == Kind::kChoice) std::ranges::for_each(expressions_.operands(expr, Kind::kChoice), add);
  if (term.kind == Kind::kConcat || term.kind == Kind::kRepeat) add(term.first);
  if (term.kind == Kind::kConcat) add(term.second);
  if (term.kind == Kind::kRepeat) {
    const auto [least, most] = term.counts;
    // So many counts differ in what they allow. Those that touch are one thread.
    const auto window =
        static_cast<float>(most < kUnbounded ? std::min(most, most - least + 1) : std::max(least, 1U));
    const float apart = most < kUnbounded ? static_cast<float>(most) / window / 2 : 1;
    sum.places = std::max(sum.places, 1.0F) * std::max(apart, 1.0F);
    sum.counts = std::min(sum.counts * window, kCountless);
    sum.largest = std::max(sum.largest, window);
  }
  sum.places = std::min(sum.places + longest_word, kCountless);
  return sum;
}

bool Ambiguity::is_prefix_free(Expr expr) {
  const Outlook found = outlook_of(expr);
  return !found.is_ambiguous && expressions_.sets()[found.onward].empty();
}

Ambiguity::Outlook Ambiguity::outlook_of(Expr expr) {
  Exprs pending{expr};
  while (!pending.empty()) {
    const Expr next = pending.back();
    const size_t waiting = pending.size();
    SmallVector<Outlook> parts;
    for (const Expr part : parts_of(expressions_, next)) {
      if (const Outlook* known = outlooks_.find(hash_of(part))) {
        parts.push_back(*known);
      } else {
        pending.push_back(part);
      }
    }
    expressions_.limit().spend(4 + parts.size());
    if (pending.size() > waiting) continue;
    outlooks_.insert(hash_of(next), outlook(next, parts));
    pending.pop_back();
  }
  return *outlooks_.find(hash_of(expr));
}

Ambiguity::Outlook Ambiguity::outlook(Expr expr, const SmallVector<Outlook>& parts) {
  Charsets& sets = expressions_.sets();
  const Term term = expressions_[expr];
  const SetId none = sets.add({});
  if (term.kind == Kind::kChars) return {term.first, none, false};
  if (parts.empty()) {
    const SetId symbols = term.kind == Kind::kConstant ? none : expressions_[kAnySymbol].first;
    return {symbols, symbols, false};
  }
  if (std::ranges::any_of(parts, &Outlook::is_ambiguous)) return {none, none, true};
  const Outlook& head = parts[0];
  if (term.kind == Kind::kRepeat) {
    const bool is_fixed = term.counts.least == term.counts.most;
    return {head.first, is_fixed ? head.onward : sets.unite({head.first, head.onward}),
            term.counts.most > 1 && overlap({head.first, head.onward})};
  }
  if (term.kind == Kind::kConcat) {
    const Outlook& tail = parts[1];
    return {expressions_.has(term.first, kNullable) ? sets.unite({head.first, tail.first}) : head.first,
            expressions_.has(term.second, kNullable) ? sets.unite({head.onward, tail.onward}) : tail.onward,
            overlap({head.onward, tail.first})};
  }
  SetIds firsts;
  SetIds onward;
  for (const Outlook& part : parts) {
    firsts.push_back(part.first);
    onward.push_back(part.onward);
    if (expressions_.has(expr, kNullable)) onward.push_back(part.first);
  }
  return {sets.unite(firsts), sets.unite(onward), overlap(firsts)};
}

bool Ambiguity::overlap(const SetIds& sets) {
  return std::ranges::any_of(expressions_.sets().partition(sets),
                             [](const Charsets::Part& part) { return part.holders.size() > 1; });
}

}  // namespace tokendex
