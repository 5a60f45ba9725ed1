#include "compile/expressions.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <tuple>

namespace tokendex {
namespace {

constexpr size_t kMostMembers = (1U << 24) - 1;  // An exit has so much room for one.
// Far along a chain, only one link in so many is remembered: an entry takes more memory than a link.
constexpr size_t kLinksPerJoin = 32;
constexpr size_t kUsualTerms = 512;

uint32_t saturated(uint64_t length) {
  return length > kMostCount ? kUnbounded : static_cast<uint32_t>(length);
}

uint32_t times(uint32_t first, uint32_t second) {
  if (first == 0 || second == 0) return 0;
  if (first == kUnbounded || second == kUnbounded) return kUnbounded;
  return static_cast<uint32_t>(std::min<uint64_t>(uint64_t{first} * second, kMostCount));
}

Term term_of(Kind kind, int flags, uint32_t first, uint32_t second, uint32_t longest) {
  return {kind, static_cast<uint8_t>(flags), first, second, {}, longest};
}

bool has_operands(Kind kind) { return kind == Kind::kChoice || kind == Kind::kBoth; }

// Whether `first` is an expression, in a term that is no rule.
bool has_body(Kind kind) {
  return kind == Kind::kConcat || kind == Kind::kRepeat || kind == Kind::kNot || kind == Kind::kAhead ||
         kind == Kind::kScope;
}

}  // namespace

Expressions::Expressions(WorkLimit& limit) : limit_(limit), sets_(limit) {
  terms_.reserve(kUsualTerms);
  add(term_of(Kind::kConstant, kMayDeadEnd, 0, 0, 0));
  add(term_of(Kind::kConstant, kNullable, 1, 0, 0));
  repeat(chars(kSymbols), {});
}

Expr Expressions::add(const Term& term, WordSpan operands) {
  Hash key = Hash{0, static_cast<uint64_t>(term.kind)}.with(term.first, term.second);
  if (term.kind == Kind::kRepeat) key = key.with(term.counts.least, term.counts.most);
  if (!operands.empty()) key = key.with_all(operands);
  const auto is_same = [&](Expr other) {
    const Term& known = terms_[other];
    if (known.kind != term.kind) return false;
    if (!operands.empty()) return std::ranges::equal(operands, operands_of(known));
    return known.first == term.first && known.second == term.second && known.counts == term.counts;
  };
  if (const std::optional known = ids_.find(key, is_same)) return *known;
  limit_.spend(5 + operands.size() / 4);
  ids_.insert(key, size());
  terms_.push_back(term);
  if (!operands.empty()) {
    terms_.back().first = static_cast<uint32_t>(operands_.size());
    terms_.back().second = static_cast<uint32_t>(operands.size());
    operands_.insert(operands_.end(), operands.begin(), operands.end());
  }
  return size() - 1;
}

std::pair<Expr, Expr> Expressions::split(Expr expr) const {
  const Term& term = terms_[expr];
  return term.kind == Kind::kConcat ? std::pair(term.first, term.second) : std::pair(expr, kEmpty);
}

Exprs Expressions::operands(Expr expr, Kind kind) const {
  const Term& term = terms_[expr];
  if (term.kind != kind) return {expr};
  return {operands_.begin() + term.first, operands_.begin() + term.first + term.second};
}

bool Expressions::is_assertion(Expr expr) const { return terms_[expr].longest == 0; }

Expr Expressions::body_of(Expr call) const {
  const Term& term = terms_[call];
  return term.kind == Kind::kRule ? term.first : definitions_[term.first];
}

Expr Expressions::chars(WordSpan bounds) {
  const Bounds symbols = intersect(bounds, kSymbols);
  return symbols.empty() ? kNothing : add(term_of(Kind::kChars, 0, sets_.add(symbols), 0, 1));
}

Expr Expressions::symbol(Symbol code) {
  const std::array bounds{code, code + 1};
  if (code >= 2 * kQuoted || code % kQuoted >= 128) return chars(bounds);
  Expr& known = ascii_[code % kQuoted + (code >= kQuoted ? 128 : 0)];
  if (known == kNothing) known = chars(bounds);
  return known;
}

Expr Expressions::concat(Expr left, Expr right) {
  if (left <= kEmpty || right <= kEmpty)
    return std::min(left, right) == kNothing ? kNothing : left + right - 1;
  Exprs chain;
  const Expr* known = nullptr;
  while (kind(left) == Kind::kConcat && (known = joined_.find(hash_of(left, right))) == nullptr) {
    chain.push_back(left);
    left = terms_[left].second;
  }
  limit_.spend(1 + 3 * chain.size());
  Expr result = known != nullptr ? *known : link(left, right);
  for (size_t i = chain.size(); i-- > 0;) {
    result = link(terms_[chain[i]].first, result);
    if (i < kLinksPerJoin || i % kLinksPerJoin == 0) joined_.insert(hash_of(chain[i], right), result);
  }
  return result;
}

Expr Expressions::link(Expr head, Expr tail) {
  if (tail == kAnything && has(head, kNullable)) return kAnything;
  if (const auto [first, rest] = split(tail); kind(head) == Kind::kAhead && kind(first) == Kind::kAhead) {
    head = ahead(intersection({terms_[head].first, terms_[first].first}));
    tail = rest;
  }
  if (head <= kEmpty || tail <= kEmpty) return std::min(head, tail) == kNothing ? kNothing : head + tail - 1;
  const Term& first = terms_[head];
  const Term& second = terms_[tail];
  const int flags = ((first.flags | second.flags) & ~kNullable) | (first.flags & second.flags);
  return add(term_of(Kind::kConcat, flags, head, tail, saturated(uint64_t{first.longest} + second.longest)));
}

Exprs Expressions::flatten(Kind kind, const Exprs& operands) {
  Exprs flat;
  for (const Expr operand : operands) {
    const Term& term = terms_[operand];
    if (term.kind == kind) {
      limit_.spend(term.second / 2);
      flat.append(operands_.begin() + term.first, operands_.begin() + term.first + term.second);
    } else {
      flat.push_back(operand);
    }
  }
  limit_.spend(2 + operands.size() / 2);
  limit_.spend_on_sort(flat.size());
  std::ranges::sort(flat);
  flat.erase_from(std::unique(flat.begin(), flat.end()));
  return flat;
}

Expr Expressions::choice(const Exprs& options) {
  Exprs flat = flatten(Kind::kChoice, options);
  flat.erase(kNothing);
  if (flat.size() < 2) return flat.empty() ? kNothing : flat[0];
  if (std::ranges::binary_search(flat, kAnything)) return kAnything;
  int flags = 0;
  uint32_t longest = 0;
  for (const Expr option : flat) {
    flags |= terms_[option].flags;
    longest = std::max(longest, terms_[option].longest);
  }
  return add(term_of(Kind::kChoice, flags & ~kHasCount, 0, 0, longest), flat);
}

Expr Expressions::with_word(Expr trie, Expr word) {
  std::vector<std::pair<Expr, Exprs>> path;
  while (true) {
    const std::pair parts = split(word);
    Exprs options = operands(trie, Kind::kChoice);
    const Expr* alike =
        std::ranges::find(options, parts.first, [&](Expr other) { return split(other).first; });
    if (alike == options.end() || parts.second == kEmpty) break;
    trie = split(*alike).second;
    word = parts.second;
    options.erase(*alike);
    path.emplace_back(parts.first, std::move(options));
  }
  trie = choice({trie, word});
  for (auto& [head, options] : std::views::reverse(path)) {
    options.push_back(concat(head, trie));
    trie = choice(options);
  }
  return trie;
}

Exprs Expressions::factored(Expr choice) {
  Exprs options;
  SmallVector<std::tuple<Expr, Expr, Expr>> words;
  for (const Expr option : operands(choice, Kind::kChoice)) {
    const auto [head, tail] = split(option);
    if (kind(head) == Kind::kChars && kind(split(tail).first) < Kind::kRule) {
      words.push_back({head, tail, option});
    } else {
      options.push_back(option);
    }
  }
  std::ranges::sort(words);
  Exprs tails;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto [head, tail, option] = words[i];
    tails.push_back(tail);
    if (i + 1 < words.size() && std::get<0>(words[i + 1]) == head) continue;
    options.push_back(tails.size() > 1 ? concat(head, this->choice(tails)) : option);
    tails.clear();
  }
  return options;
}

Expr Expressions::repeat(Expr body, Counts counts) {
  if (counts.least > counts.most) return kNothing;
  if (counts.most == 0 || body <= kEmpty) return body == kNothing && counts.least > 0 ? kNothing : kEmpty;
  if (kind(body) == Kind::kChoice) body = one_symbol(body).value_or(body);
  if (const Term inner = terms_[body]; inner.kind == Kind::kRepeat && inner.counts.least <= 1) {
    // The counts that the two reach together have no gaps.
    body = inner.first;
    counts = {counts.least * inner.counts.least, times(counts.most, inner.counts.most)};
  }
  if (has(body, kNullable)) counts.least = 0;
  if (counts.most == 1 && (counts.least == 1 || has(body, kNullable))) return body;
  int flags = terms_[body].flags & kInherited;
  if (counts.least == 0) flags |= kNullable | (counts.most < kUnbounded ? kHasCount : 0);
  Term term = term_of(Kind::kRepeat, flags, body, 0, saturated(uint64_t{terms_[body].longest} * counts.most));
  term.counts = counts;
  return add(term);
}

std::optional<Expr> Expressions::one_symbol(Expr expr) {
  if (expr == kNothing) return kNothing;
  if (terms_[expr].longest != 1) return std::nullopt;
  SetIds parts;
  if (kind(expr) == Kind::kChoice) limit_.spend(terms_[expr].second / 16);
  for (const Expr option : operands(expr, Kind::kChoice)) {
    if (kind(option) != Kind::kChars) return std::nullopt;
    parts.push_back(terms_[option].first);
  }
  return add(term_of(Kind::kChars, 0, sets_.unite(parts), 0, 1));
}

void Expressions::require_regular(Expr expr) const {
  if (has(expr, kHasCalls)) {
    throw std::invalid_argument("An intersection, a complement or an assertion cannot hold a rule.");
  }
}

Expr Expressions::intersection(const Exprs& operands) {
  Exprs flat = flatten(Kind::kBoth, operands);
  flat.erase(kAnything);
  if (flat.size() < 2) return flat.empty() ? kAnything : flat[0];
  int flags = kMayDeadEnd;
  uint32_t longest = kUnbounded;
  for (const Expr operand : flat) {
    const Term& term = terms_[operand];
    require_regular(operand);
    if (operand == kNothing) return kNothing;
    if (term.kind == Kind::kNot && std::ranges::binary_search(flat, term.first)) return kNothing;
    flags |= term.flags & kInherited;
    longest = std::min(longest, term.longest);
  }
  return add(term_of(Kind::kBoth, flags, 0, 0, longest), flat);
}

Expr Expressions::complement(Expr operand) {
  if (operand == kNothing || operand == kAnything) return operand == kNothing ? kAnything : kNothing;
  if (kind(operand) == Kind::kNot) return terms_[operand].first;
  require_regular(operand);
  return add(term_of(Kind::kNot, (terms_[operand].flags & kInherited) | kMayDeadEnd, operand, 0, kUnbounded));
}

Expr Expressions::ahead(Expr rest) {
  if (rest == kNothing || rest == kAnything) return rest == kNothing ? kNothing : kEmpty;
  require_regular(rest);
  return add(
      term_of(Kind::kAhead, (terms_[rest].flags & kInherited) | kLooksAhead | kMayDeadEnd, rest, 0, 0));
}

Expr Expressions::behind(Expr symbols, bool negated) {
  if (symbols == kNothing) return negated ? kEmpty : kNothing;
  if (kind(symbols) != Kind::kChars) throw std::invalid_argument("A lookbehind takes a set of symbols.");
  const SetId set = terms_[symbols].first;
  limit_.spend(behind_sets_.size() / 8);
  if (std::ranges::find(behind_sets_, set) == behind_sets_.end()) behind_sets_.push_back(set);
  return add(term_of(Kind::kBehind, kLooksBehind | kMayDeadEnd, set, negated, 0));
}

Expr Expressions::start() { return add(term_of(Kind::kBehind, kLooksBehind | kMayDeadEnd, kAtStart, 0, 0)); }

Expr Expressions::scope(Expr body, Context context) {
  if (!has(body, kLooksAhead | kLooksBehind)) return body;
  require_regular(body);
  if (!has(body, kLooksBehind)) context = kAtStart;
  return add(term_of(Kind::kScope, kMayDeadEnd, body, context, terms_[body].longest));
}

Expr Expressions::determinised(Expr body) {
  return add(term_of(Kind::kScope, kMayDeadEnd, body, kAtStart, terms_[body].longest));
}

Expr Expressions::machine(Machine machine) {
  limit_.spend(machine.arcs.size());
  machines_.push_back(std::move(machine));
  return add(term_of(Kind::kState, kMayDeadEnd, static_cast<uint32_t>(machines_.size() - 1), 0, kUnbounded));
}

Expr Expressions::state(Expr sibling, uint32_t state) {
  return add(term_of(Kind::kState, kMayDeadEnd, terms_[sibling].first, state, kUnbounded));
}

Expr Expressions::rule(Expr body, bool prefix_free) {
  if (body <= kEmpty) return body;
  body = scope(body);
  const int flags = (terms_[body].flags & (kMayDeadEnd | kNullable)) | kHasCalls;
  return add(term_of(Kind::kRule, flags, body, prefix_free, terms_[body].longest));
}

Expr Expressions::declare(bool prefix_free) {
  definitions_.push_back(kNothing);
  const auto position = static_cast<uint32_t>(definitions_.size() - 1);
  return add(term_of(Kind::kDeclared, kHasCalls, position, prefix_free, kUnbounded));
}

void Expressions::define(Expr call, Expr body) {
  if (kind(call) != Kind::kDeclared) throw std::invalid_argument("Only a declared rule can be defined.");
  definitions_[terms_[call].first] = scope(body);
}

Expr Expressions::special(uint32_t token) { return add(term_of(Kind::kSpecial, kHasCalls, token, 0, 1)); }

Expr Expressions::tokens(TokenRange range) {
  return add(term_of(Kind::kTokens, kHasCalls, range.first, range.last, kUnbounded));
}

Expr Expressions::program(std::shared_ptr<const Program> part) {
  programs_.push_back(std::move(part));
  return add(term_of(Kind::kProgram, kHasCalls, static_cast<uint32_t>(programs_.size() - 1), 0, kUnbounded));
}

Expr Expressions::unordered(const Unordered& rule) {
  if (!rule.diagram.is_sound() || rule.members.size() >= kMostMembers) {
    throw std::invalid_argument("A number in the diagram is out of bounds.");
  }
  Words words;
  append_array(words, rule.members);
  words.push_back(rule.separator);
  rule.diagram.write(words);
  append_array(words, rule.diagram.precedences);
  return add(term_of(Kind::kUnordered, kHasCalls, 0, 0, kUnbounded), words);
}

Expr Expressions::guard(Guard guard) {
  guards_.push_back(guard);
  return add(term_of(Kind::kGuard, kHasCalls, static_cast<uint32_t>(guards_.size() - 1), 0, 1));
}

// [expr] -> 0 if the root holds it, and otherwise kNever.
Words Expressions::held_by(Expr root) const {
  Words marks(root + 1, kNever);
  marks[root] = 0;
  for (Expr expr = root; expr > kAnything; --expr) {
    const Term& term = terms_[expr];
    if (marks[expr] == kNever) continue;
    if (has_operands(term.kind)) {
      for (const Expr operand : operands_of(term)) marks[operand] = 0;
    }
    if (has_body(term.kind)) marks[term.first] = 0;
    if (term.kind == Kind::kConcat) marks[term.second] = 0;
  }
  return marks;
}

Words Expressions::copy(const Expressions& source, Expr root) {
  if (source.has(root, kHasCalls)) throw std::invalid_argument("An expression with rules cannot be copied.");
  // A derivative tells apart only the sets that `behind` has met.
  for (const SetId set : source.behind_sets_) behind(chars(source.sets_[set]), false);
  limit_.spend(root / 8);
  Words copies = source.held_by(root);
  for (Expr expr = 0; expr <= root; ++expr) {
    if (copies[expr] == kNever) continue;
    Term term = source.terms_[expr];
    Exprs operands;
    if (has_operands(term.kind)) {
      for (const Expr operand : source.operands_of(term)) operands.push_back(copies[operand]);
      std::ranges::sort(operands);
      term.first = term.second = 0;
    } else if (term.kind == Kind::kChars || (term.kind == Kind::kBehind && term.first != kAtStart)) {
      term.first = sets_.add(source.sets_[term.first]);
    } else if (term.kind == Kind::kState) {
      term.first = terms_[machine(copy_machine(source, source.machines_[term.first]))].first;
    } else if (has_body(term.kind) && expr > kAnything) {
      term.first = copies[term.first];
      if (term.kind == Kind::kConcat) term.second = copies[term.second];
    }
    copies[expr] = add(term, operands);
  }
  return copies;
}

Machine Expressions::copy_machine(const Expressions& source, Machine machine) {
  for (Machine::Arc& arc : machine.arcs) arc.symbols = sets_.add(source.sets_[arc.symbols]);
  return machine;
}

Unordered Expressions::unordered_of(Expr expr) const {
  Reader reader(bytes_of(operands_of(terms_[expr])));
  Unordered rule{reader.array<Unordered::Member>(), reader.word(), Diagram::read(reader)};
  rule.diagram.precedences = reader.array<Diagram::Precedence>();
  return rule;
}

}  // namespace tokendex
