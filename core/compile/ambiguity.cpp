#include "compile/ambiguity.hpp"

#include <algorithm>
#include <ranges>

namespace tokendex {
namespace {

constexpr float kMostThreads = 2048;
constexpr float kCountless = 1e15F;

Exprs parts_of(const Expressions& expressions, Expr expr) {
  const Term term = expressions[expr];
  if (term.kind == Kind::kChoice) return expressions.operands(expr, Kind::kChoice);
  if (term.kind == Kind::kConcat) return {term.first, term.second};
  return term.kind == Kind::kRepeat ? Exprs{term.first} : Exprs{};
}

}  // namespace

Expr Ambiguity::guarded(Expr body) {
  if (weight(body).threads() <= kMostThreads) return body;
  Exprs parts;
  for (; expressions_.has(body, kHasCalls); body = expressions_.split(body).second) {
    parts.push_back(expressions_.split(body).first);
  }
  parts.push_back(body);
  body = kEmpty;
  for (Expr part : std::views::reverse(parts)) {
    if (!expressions_.has(part, kHasCalls) && weight(part).threads() > kMostThreads && is_ambiguous(part)) {
      part = expressions_.determinised(part);
    }
    body = expressions_.concat(part, body);
  }
  return body;
}

Ambiguity::Weight Ambiguity::weight(Expr expr) {
  for (auto next = static_cast<Expr>(weights_.size()); next <= expr; ++next) {
    const Term term = expressions_[next];
    Weight heaviest;
    const auto take = [&](Expr part) {
      const Weight& other = weights_[part];
      heaviest = std::max(heaviest, other, [](const Weight& first, const Weight& second) {
        return std::pair(first.threads(), first.allowed) < std::pair(second.threads(), second.allowed);
      });
    };
    if (term.kind == Kind::kChoice) std::ranges::for_each(expressions_.operands(next, Kind::kChoice), take);
    if (term.kind == Kind::kConcat || term.kind == Kind::kRepeat) take(term.first);
    if (term.kind == Kind::kConcat) take(term.second);
    if (term.kind == Kind::kRepeat && term.counts.most < kUnbounded) {
      const auto due = static_cast<float>(std::max(term.counts.least, 1U));
      const float spare = static_cast<float>(term.counts.most) / due;
      heaviest = {std::min(heaviest.due * due, kCountless), std::min(heaviest.allowed * spare, kCountless),
                  std::max(heaviest.largest, spare)};
    }
    weights_.push_back(heaviest);
  }
  return weights_[expr];
}

bool Ambiguity::is_ambiguous(Expr expr) {
  Exprs pending{expr};
  while (!pending.empty()) {
    const Expr next = pending.back();
    const size_t waiting = pending.size();
    std::vector<Outlook> parts;
    for (const Expr part : parts_of(expressions_, next)) {
      if (const Outlook* known = outlooks_.find(hash_of(part))) {
        parts.push_back(*known);
      } else {
        pending.push_back(part);
      }
    }
    expressions_.budget().spend(4 + parts.size());
    if (pending.size() > waiting) continue;
    outlooks_.insert(hash_of(next), outlook(next, parts));
    pending.pop_back();
  }
  return outlooks_.find(hash_of(expr))->is_ambiguous;
}

Ambiguity::Outlook Ambiguity::outlook(Expr expr, const std::vector<Outlook>& parts) {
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
  std::vector<SetId> firsts;
  std::vector<SetId> onward;
  for (const Outlook& part : parts) {
    firsts.push_back(part.first);
    onward.push_back(part.onward);
    if (expressions_.has(expr, kNullable)) onward.push_back(part.first);
  }
  return {sets.unite(firsts), sets.unite(onward), overlap(firsts)};
}

bool Ambiguity::overlap(const std::vector<SetId>& sets) {
  return std::ranges::any_of(expressions_.sets().partition(sets),
                             [](const Charsets::Part& part) { return part.holders.size() > 1; });
}

}  // namespace tokendex
