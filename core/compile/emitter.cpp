#include "compile/emitter.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "compile/network.hpp"
#include "compile/special_tokens.hpp"
#include "compile/speller.hpp"

namespace tokendex {
namespace {

// A short repeat of few symbols, such as a number's digits, is quicker written out than counted.
constexpr uint32_t kFewRepeats = 20;
constexpr uint32_t kFewSymbols = 22;
constexpr uint32_t kManySymbols = 1000;
constexpr uint32_t kUsualVertices = 1024;

class Emitter {
 public:
  Emitter(Compilation& compilation, const ByteSet& usable, WordSpan characters = {})
      : expressions_(compilation.expressions),
        automata_(compilation.automata),
        ambiguity_(compilation.ambiguity),
        extra_weights_(compilation.extra_weights),
        usable_(usable),
        network_(compilation.limit),
        speller_(network_.spellings, usable, compilation.limit, characters, compilation.escapes) {
    network_.vertices.reserve(std::min(expressions_.size(), kUsualVertices));
    // Every prefix-free rule ends here, so they share their tails. As any byte may follow, their partial
    // masks are the same in every index.
    block_end_ = new_end();
    network_.rules[0].follow = ByteSet::all();
    row_ids_.insert(Hash{}.with_all(network_.lengths[0].row()), 0);
  }

  Network& emit(Expr root) {
    network_.start = vertex_for(ambiguity_.with_few_threads(expressions_.scope(root)), new_end());
    while (!unfilled_.empty()) {
      const Task task = unfilled_.back();
      unfilled_.pop_back();
      fill(task);
    }
    return network_;
  }

  [[nodiscard]] bool has_declared_rules() const { return has_declared_rules_; }

 private:
  // The vertex matches the expression, and goes on at `next`.
  struct Task {
    NodeId vertex;
    Expr expr;
    NodeId next;
  };

  NodeId new_end() { return network_.add_vertex(network_.add_rule(), true); }
  // In an unordered rule, it is on the way to the same members.
  NodeId new_vertex_before(NodeId next) {
    const NodeId vertex = network_.add_vertex(network_.vertices[next].rule);
    network_.vertices[vertex].lengths = network_.vertices[next].lengths;
    return vertex;
  }

  void add(NodeId vertex, Edge edge) { network_.vertices[vertex].edges.push_back(edge); }
  void skip(NodeId vertex, NodeId target) { add(vertex, Edge::of(EdgeKind::kSkip, 0, target)); }

  NodeId vertex_for(Expr expr, NodeId next) {
    while (next == block_end_ && expressions_.kind(expr) == Kind::kRule && expressions_[expr].second != 0) {
      expr = ambiguity_.with_few_threads(expressions_.body_of(expr));
    }
    if (expr == kEmpty) return next;
    NodeId& vertex = known_vertex(expr, next);
    if (vertex == kNever) {
      vertex = new_vertex_before(next);
      unfilled_.push_back({vertex, expr, next});
    }
    return vertex;
  }

  // kNever if it is new. Most expressions go on at only one vertex, and need no table.
  NodeId& known_vertex(Expr expr, NodeId next) {
    if (expr >= first_uses_.size()) first_uses_.resize(expressions_.size(), {kNever, kNever});
    auto& [first_next, vertex] = first_uses_[expr];
    if (first_next == kNever) first_next = next;
    return first_next == next ? vertex : *vertices_.insert(hash_of(expr, next), kNever).first;
  }

  NodeId rule_start(Expr body, bool prefix_free) {
    if (prefix_free) return vertex_for(ambiguity_.with_few_threads(body), block_end_);
    const auto [end, is_new] = rule_ends_.insert(hash_of(body));
    if (is_new) *end = new_end();
    return vertex_for(ambiguity_.with_few_threads(body), *end);
  }

  NodeId stub_for(Expr program) {
    const auto [stub, is_new] = stubs_.insert(hash_of(program));
    if (is_new) *stub = network_.add_stub(expressions_.program_of(program));
    return *stub;
  }

  SpellingId spelling(SetId set) {
    if (set >= spellings_.size()) spellings_.resize(set + 1, kSpelt);
    if (spellings_[set] == kSpelt) spellings_[set] = speller_.spell(expressions_.sets()[set]);
    return spellings_[set];
  }

  SpellingId guard_spelling(uint32_t guard) {
    const uint8_t byte = expressions_.guards()[guard].byte;
    const uint32_t extra = extra_weights_.read(guard);
    if (extra == kNever || !usable_.contains(byte)) return kNever;
    const ByteRange range{byte, byte, static_cast<uint16_t>(std::min<uint32_t>(1 + extra, UINT16_MAX)),
                          kSpelt};
    const auto [id, is_new] = guard_spellings_.insert(hash_of(byte, range.weight));
    if (is_new) *id = network_.spellings.add({&range, 1});
    return *id;
  }

  void read(NodeId vertex, SetId set, NodeId target, bool ticks = false) {
    if (spelling(set) != kNever) add(vertex, Edge::of(EdgeKind::kRead, spelling(set), target, ticks));
  }

  void fill(const Task& task) {
    reads_.clear();
    parts_.assign(1, {task.expr, task.next});
    for (size_t i = 0; i < parts_.size(); ++i) {
      network_.limit.spend(2);
      add_part(task.vertex, parts_[i].first, parts_[i].second, i == 0);
    }
    // Which escapes a set of symbols has depends on the whole set, so those with one target are united.
    std::ranges::sort(reads_);
    SetIds sets;
    for (size_t i = 0; i < reads_.size(); ++i) {
      sets.push_back(reads_[i].second);
      if (i + 1 < reads_.size() && reads_[i + 1].first == reads_[i].first) continue;
      read(task.vertex, expressions_.sets().unite(sets), reads_[i].first);
      sets.clear();
    }
  }

  // `is_whole` says that the vertex stands for this part alone, so that a loop may lead back to it.
  void add_part(NodeId vertex, Expr expr, NodeId next, bool is_whole) {
    const Term term = expressions_[expr];
    switch (term.kind) {
      case Kind::kConstant:
        if (expr == kEmpty) skip(vertex, next);
        return;
      case Kind::kChars:
        reads_.emplace_back(next, term.first);
        return;
      case Kind::kConcat:
        if (next == block_end_ && expressions_.kind(term.second) == Kind::kChars && is_counted(term.first)) {
          // A string and its closing quote are one rule, so the partial mask of its body ends at the quote.
          call_counted(vertex, term.first, expressions_[term.second].first, next);
        } else if (const std::optional block = closed_loop(expr, next)) {
          const NodeId after = vertex_for(expressions_.split(term.second).second, next);
          add(vertex, network_.call(rule_start(*block, true), {}, after));
        } else if (is_whole && is_star(term.first)) {
          add_repeat(vertex, term.first, vertex_for(term.second, next), true);
        } else {
          parts_.emplace_back(term.first, vertex_for(term.second, next));
        }
        return;
      case Kind::kChoice:
        for (const Expr option : expressions_.factored(expr)) parts_.emplace_back(option, next);
        return;
      case Kind::kRepeat:
        add_repeat(vertex, expr, next, is_whole);
        return;
      case Kind::kRule:
      case Kind::kDeclared: {
        has_declared_rules_ |= term.kind == Kind::kDeclared;
        const NodeId start = rule_start(expressions_.body_of(expr), term.second != 0);
        add(vertex, network_.call(start, {}, next));
        return;
      }
      case Kind::kSpecial:
        add(vertex, Edge::of(EdgeKind::kSpecial, std::min(term.first, kMostTokens - 1), next));
        return;
      case Kind::kTokens:
        add(vertex, network_.tokens({term.first, term.second}, next));
        return;
      case Kind::kProgram:
        add(vertex, network_.call(stub_for(expr), {}, next));
        return;
      case Kind::kGuard:
        if (const SpellingId spelt = guard_spelling(term.first); spelt != kNever) {
          add(vertex, Edge::of(EdgeKind::kRead, spelt, next));
        }
        return;
      case Kind::kUnordered:
        add(vertex, network_.call(unordered_start(expr), {}, next));
        return;
      default:
        add_automaton(vertex, expr, next);
    }
  }

  // The start of a concatenation, if it is free text and the symbol that ends it, as in `[^"]*"`. As a rule
  // of its own, that has the same partial mask wherever it stands, and a costly one.
  std::optional<Expr> closed_loop(Expr expr, NodeId next) {
    const auto [loop, tail] = expressions_.split(expr);
    const auto [closer, rest] = expressions_.split(tail);
    if (expressions_.kind(loop) != Kind::kRepeat || expressions_[loop].counts.most < 2 ||
        expressions_.has(loop, kHasCalls) || expressions_.kind(closer) != Kind::kChars ||
        (rest == kEmpty && next == block_end_) ||
        expressions_.sets().size_of(ambiguity_.first_symbols(loop)) < kManySymbols) {
      return std::nullopt;
    }
    const Expr block = expressions_.concat(loop, closer);
    return ambiguity_.is_prefix_free(block) ? std::optional(block) : std::nullopt;
  }

  [[nodiscard]] bool is_star(Expr expr) const {
    return expressions_.kind(expr) == Kind::kRepeat && expressions_[expr].counts == Counts{};
  }

  bool is_written_out(const Term& repeat) {
    const Counts counts = repeat.counts;
    const uint32_t count = counts.most == kUnbounded ? counts.least : counts.most;
    if (count <= 1) return true;
    if (count > kFewRepeats || expressions_.kind(repeat.first) != Kind::kChars) return false;
    return expressions_.sets().size_of(expressions_[repeat.first].first) <= kFewSymbols;
  }

  // Whether it is an automaton with a counter of symbols beside it.
  bool is_counted(Expr expr) {
    const Term term = expressions_[expr];
    if (term.kind == Kind::kRepeat)
      return expressions_.kind(term.first) == Kind::kChars && !is_written_out(term);
    return (term.kind == Kind::kBoth || term.kind == Kind::kScope) && automata_.of(expr).counts != Counts{};
  }

  void add_repeat(NodeId vertex, Expr expr, NodeId next, bool is_whole) {
    const Term term = expressions_[expr];
    const auto [least, most] = term.counts;
    if (is_counted(expr)) {
      call_counted(vertex, expr, kNever, next);
    } else if (!is_written_out(term)) {
      const NodeId hub = new_end();
      const NodeId body = rule_start(term.first, false);
      network_.rules[network_.vertices[hub].rule].stride = 1;
      add(hub, network_.call(body, {}, hub, true));
      add(vertex, network_.call(hub, term.counts, next));
    } else if (most < kUnbounded || least > 1) {
      parts_.emplace_back(term.first,
                          vertex_for(expressions_.repeat(term.first, term.counts.after(1)), next));
      if (least == 0) skip(vertex, next);
    } else if (least == 1 && expressions_.kind(term.first) != Kind::kChars) {
      const NodeId again = new_vertex_before(next);
      const NodeId body = vertex_for(term.first, again);
      skip(again, body);
      skip(again, next);
      skip(vertex, body);
    } else if (least == 1) {
      parts_.emplace_back(term.first, vertex_for(expressions_.repeat(term.first, {}), next));
    } else if (is_whole) {
      parts_.emplace_back(term.first, vertex);
      skip(vertex, next);
    } else {
      skip(vertex, vertex_for(expr, next));
    }
  }

  void add_automaton(NodeId vertex, Expr expr, NodeId next) {
    const Automaton& automaton = automata_.of(expr);
    if (automaton.counts != Counts{}) {
      call_counted(vertex, expr, kNever, next);
      return;
    }
    const NodeId first = add_states(automaton.machine, network_.vertices[next].rule, false);
    for (uint32_t state = 0; state < automaton.machine.size(); ++state) {
      network_.vertices[first + state].lengths = network_.vertices[next].lengths;
      if (automaton.machine.accepting[state]) skip(first + state, next);
    }
    skip(vertex, first);
  }

  NodeId add_states(const Machine& machine, RuleId rule, bool ticks) {
    const auto first = static_cast<NodeId>(network_.vertices.size());
    for (uint32_t state = 0; state < machine.size(); ++state) {
      network_.add_vertex(rule);
      for (const auto& arc : machine.arcs_of(state))
        read(first + state, arc.symbols, first + arc.target, ticks);
    }
    return first;
  }

  LengthsId row_id(const Words& row) {
    const auto [id, is_new] = row_ids_.insert(Hash{}.with_all(row), network_.lengths.size());
    if (is_new) network_.lengths.add(row);
    return *id;
  }

  // `closer` is a set of symbols that ends the rule and is not counted, or kNever.
  void call_counted(NodeId vertex, Expr expr, SetId closer, NodeId next) {
    const Automaton& automaton = automata_.of(expr);
    const Hash key = hash_of(expr, closer);
    if (counted_starts_.find(key) == nullptr) counted_starts_.insert(key, counted_rule(automaton, closer));
    const NodeId start = *counted_starts_.find(key);
    if (!automaton.is_empty && network_.lengths[network_.vertices[start].lengths].fit(automaton.counts)) {
      add(vertex, network_.call(start, automaton.counts, next));
    }
  }

  NodeId counted_rule(const Automaton& automaton, SetId closer) {
    const RuleId id = network_.add_rule();
    Rule rule{closer == kNever ? ByteSet{} : ByteSet::all(), 1, 0};
    Machine spelt;
    for (uint32_t state = 0; state < automaton.machine.size(); ++state) {
      for (const auto& arc : automaton.machine.arcs_of(state)) {
        if (spelling(arc.symbols) == kNever) continue;
        spelt.arcs.push_back(arc);
        rule.stride = std::max(rule.stride, network_.spellings.shortest(spelling(arc.symbols)));
      }
      spelt.add_state(automaton.machine.accepting[state]);
    }
    const std::vector<Words> rows = finishing_lengths(spelt, automaton.counts.least, network_.limit);
    const NodeId first = add_states(spelt, id, true);
    const NodeId end = network_.add_vertex(id, true);
    network_.vertices[end].lengths = row_id({1, 0, kNever});
    for (uint32_t state = 0; state < spelt.size(); ++state) {
      network_.vertices[first + state].lengths = row_id(rows[state]);
      network_.vertices[first + state].accepts = spelt.accepting[state] && closer == kNever;
      if (spelt.accepting[state] && closer != kNever) read(first + state, closer, end);
      for (const uint32_t excess : WordSpan(rows[state]).subspan(1)) {
        if (excess != kNever) rule.slack = std::max(rule.slack, excess);
      }
    }
    network_.rules[id] = rule;
    return first;
  }

  NodeId unordered_start(Expr expr) {
    if (const NodeId* known = unordered_starts_.find(hash_of(expr))) return *known;
    Unordered source = expressions_.unordered_of(expr);
    const NodeId end = new_end();
    network_.rules.back().diagram = static_cast<uint32_t>(network_.unordered.size());
    Network::Members rule{std::move(source.diagram), {}, new_vertex_before(end), 0, new_vertex_before(end)};
    for (size_t i = 0; i < source.members.size(); ++i) {
      rule.diagram.members[i].next = vertex_for(ambiguity_.with_few_threads(source.members[i].tail), end);
    }
    add_heads(source.members, rule);
    rule.separator = vertex_for(source.separator, rule.start);
    skip(end, rule.separator);
    unordered_starts_.insert(hash_of(expr), rule.start);
    return network_.unordered.emplace_back(std::move(rule)).start;
  }

  // A trie. A head shares what it can of the one before, so the members below a vertex are a range.
  void add_heads(const std::vector<Unordered::Member>& members, Network::Members& rule) {
    struct Prefix {
      Expr symbol;
      NodeId vertex;
      uint32_t first_member;
    };
    std::vector<Prefix> path{{kEmpty, rule.start, 0}};
    const auto shorten = [&](size_t length, uint32_t stop) {
      LengthsId row = 0;
      for (uint32_t first = kNever; path.size() > length; path.pop_back()) {
        if (first != path.back().first_member) {
          first = path.back().first_member;
          row = row_id(MemberRange{first, stop}.row());
        }
        network_.vertices[path.back().vertex].lengths = row;
      }
    };
    const auto count = static_cast<uint32_t>(members.size());
    for (uint32_t member = 0; member < count; ++member) {
      uint64_t bytes = 0;
      size_t length = 1;
      for (Expr rest = members[member].head; rest != kEmpty; ++length) {
        network_.limit.spend(1);
        const auto [symbol, after] = expressions_.split(rest);
        const SpellingId spelt = spelling_of_symbol(symbol);
        bytes += spelt == kNever ? kNever : network_.spellings.shortest(spelt);
        rest = after;
        if (rest != kEmpty && length < path.size() && path[length].symbol == symbol) continue;
        shorten(length, member);
        const NodeId vertex = new_vertex_before(rule.whole);
        if (spelt != kNever) add(path.back().vertex, Edge::of(EdgeKind::kRead, spelt, vertex));
        path.push_back({symbol, vertex, member});
      }
      if (length == 1) throw std::invalid_argument("A member's head cannot be empty.");
      add(path.back().vertex, Edge::of(EdgeKind::kTake, member, rule.diagram.members[member].next));
      shorten(path.size() - 1, member + 1);
      rule.head_bytes.push_back(bytes >= kNever ? kNever
                                                : static_cast<uint32_t>(std::min<uint64_t>(bytes, kFar)));
    }
    shorten(0, count);
  }

  SpellingId spelling_of_symbol(Expr symbol) {
    if (symbol == kNothing) return kNever;
    if (expressions_.kind(symbol) == Kind::kGuard) return guard_spelling(expressions_[symbol].first);
    if (expressions_.kind(symbol) != Kind::kChars)
      throw std::invalid_argument("A member's head must be a word.");
    return spelling(expressions_[symbol].first);
  }

  Expressions& expressions_;
  Automata& automata_;
  Ambiguity& ambiguity_;
  ExtraWeights& extra_weights_;
  ByteSet usable_;
  Network network_;
  Speller speller_;
  NodeId block_end_ = 0;
  bool has_declared_rules_ = false;

  std::vector<std::pair<NodeId, NodeId>> first_uses_;  // [expr] -> a next, and the vertex for both
  HashTable<NodeId> vertices_;
  HashTable<NodeId> rule_ends_;
  HashTable<NodeId> stubs_;
  HashTable<NodeId> counted_starts_;
  HashTable<NodeId> unordered_starts_;
  HashTable<SpellingId> guard_spellings_;
  HashTable<LengthsId> row_ids_;
  std::vector<SpellingId> spellings_;  // [set]
  std::vector<Task> unfilled_;
  std::vector<std::pair<Expr, NodeId>> parts_;   // Of the vertex that is being filled, each with its next.
  std::vector<std::pair<NodeId, SetId>> reads_;  // The same.
};

}  // namespace

bool has_match(Compilation& compilation, Expr root) {
  Emitter emitter(compilation, ByteSet::all());
  Network& network = emitter.emit(root);
  trim(network);
  return network.vertices[network.start].shortest != kNever;
}

std::optional<Program> emit(Compilation& compilation, Expr root, const TokenTrie& vocabulary,
                            const std::vector<TokenId>& eos) {
  Emitter emitter(compilation, vocabulary.held_bytes(), vocabulary.held_characters());
  Network& network = emitter.emit(root);
  trim(network);
  resolve_special_tokens(network, vocabulary, eos);
  if (network.vertices[network.start].shortest == kNever) return std::nullopt;
  skip_empty_calls(network);
  if (emitter.has_declared_rules()) remove_left_recursion(network);
  find_follow_sets(network);
  return lay_out(network);
}

}  // namespace tokendex
