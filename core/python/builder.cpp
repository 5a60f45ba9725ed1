#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "compile/automata.hpp"
#include "compile/emitter.hpp"
#include "python/bindings.hpp"
#include "python/gil.hpp"
#include "unique/due_items.hpp"

namespace tokendex {
namespace {

using namespace nb::literals;
using Operands = nb::typed<nb::iterable, int>;
using Symbols = SmallVector<Symbol, 32>;
using Rows = std::vector<std::vector<std::pair<Words, uint32_t>>>;
using Members = std::vector<std::tuple<std::optional<uint32_t>, Expr, Expr>>;
using Arcs = std::vector<std::tuple<uint32_t, uint32_t, uint32_t, bool>>;
using Precedences = std::vector<std::tuple<uint32_t, uint32_t>>;
using Endings = std::vector<std::tuple<uint32_t, std::optional<uint32_t>, nb::int_, std::optional<nb::int_>>>;

const TokenTrie& single_bytes() {
  static const TokenTrie kVocabulary = [] {
    TokenTexts texts{std::vector<uint8_t>(UINT8_MAX + 1), Words(UINT8_MAX + 2)};
    std::iota(texts.data.begin(), texts.data.end(), 0);
    std::iota(texts.offsets.begin(), texts.offsets.end(), 0);
    return TokenTrie(std::move(texts));
  }();
  return kVocabulary;
}

// Checks what Python passes, which the core's own classes take on trust.
class Builder {
  template <class Work>
  auto in_compile(Work work) {
    return in_core(compilation_.limit, work);
  }

 public:
  Builder(uint64_t max_work, uint64_t max_states) : compilation_{WorkLimit(max_work, max_states)} {}

  WorkLimit& limit() { return compilation_.limit; }
  Expressions& expressions() { return expressions_; }
  Expressions* operator->() { return &expressions_; }

  [[nodiscard]] Expr known(Expr expr) const {
    if (expr >= expressions_.size()) throw std::invalid_argument("That is no expression of this builder.");
    return expr;
  }

  Exprs all_known(const Operands& operands) const {
    Exprs exprs;
    const auto add = [&](nb::handle operand) { exprs.push_back(known(nb::cast<Expr>(operand))); };
    if (PyTuple_CheckExact(operands.ptr())) {  // It needs no iterator.
      for (const nb::handle operand : nb::borrow<nb::tuple>(operands)) add(operand);
    } else {
      for (const nb::handle operand : operands) add(operand);
    }
    return exprs;
  }

  Expr chars(const Words& bounds) {
    if (bounds.size() % 2 != 0 || std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end()) {
      throw std::invalid_argument("The bounds of a set must come in pairs, and ascend.");
    }
    return expressions_.chars(bounds);
  }

  Expr sequence(WordSpan parts, Expr tail) {
    for (const Expr part : std::views::reverse(parts)) tail = expressions_.concat(part, tail);
    return tail;
  }

  Expr literal(const nb::str& text, bool quoted, Expr tail) {
    limit().check_states(nb::len(text));  // Each symbol needs one, so a vast text is refused unread.
    Symbols symbols = symbols_of(text, quoted);
    for (Symbol& symbol : symbols) symbol = expressions_.symbol(symbol);
    return sequence(symbols, known(tail));
  }

  Expr repeat(Expr body, const nb::int_& least, const std::optional<nb::int_>& most) {
    if (most && least > *most) return kNothing;
    return expressions_.repeat(known(body), {count_of(least), most ? count_of(*most) : kUnbounded});
  }

  Expr machine(const Rows& rows, const Operands& accepting) {
    Machine machine;
    for (const auto& row : rows) {
      for (const auto& [bounds, target] : row) {
        if (target >= rows.size()) throw std::invalid_argument("An edge leads to no state of the machine.");
        if (const Expr on = chars(bounds); on != kNothing)
          machine.arcs.push_back({expressions_[on].first, target});
      }
      machine.add_state(false);
    }
    for (const nb::handle state : accepting) machine.accepting.at(nb::cast<size_t>(state)) = true;
    return rows.empty() ? kNothing : expressions_.machine(std::move(machine));
  }

  Expr unordered(const Members& members, Expr separator, const Arcs& arcs, const Endings& endings,
                 const Precedences& precedences) {
    Unordered rule{{}, known(separator), {}};
    rule.members.reserve(members.size());
    rule.diagram.members.reserve(members.size());
    rule.diagram.arcs.reserve(arcs.size());
    for (const auto& [key, head, tail] : members) {
      rule.members.push_back({known(head), known(tail)});
      rule.diagram.members.push_back({key.value_or(Diagram::kRepeatable), 0, 0});
    }
    for (const auto& [from, to, member, is_absent] : arcs) {
      rule.diagram.arcs.push_back({from, to, member, uint32_t{is_absent}});
    }
    for (const auto& [state, member, least, most] : endings) {
      const Counts counts{count_of(least), most ? count_of(*most) : kUnbounded};
      rule.diagram.endings.push_back({state, member.value_or(kNever), counts});
    }
    for (const auto& [key, member] : precedences) rule.diagram.precedences.push_back({key, member});
    return expressions_.unordered(rule);
  }

  Expr copy(const Builder& source, Expr expr) {
    if (&source == this) return known(expr);
    return compilation_.automata.copy(source.compilation_.automata, source.known(expr));
  }

  void escape_only_where_needed() { compilation_.escapes = Escapes::kNeeded; }

  Expr guard(char byte, const nb::int_& count, Expr sample, Expr floor) {
    if (floor != kNothing && expressions_.kind(known(floor)) != Kind::kGuard) {
      throw std::invalid_argument("A guard's floor must be a guard.");
    }
    return expressions_.guard({static_cast<uint8_t>(byte), count_of(count), known(sample), floor});
  }

  // What is too costly is refused here, where a front end can say which part it is.
  Expr rule(Expr body, bool prefix_free) {
    return in_compile(
        [&] { return expressions_.rule(compilation_.ambiguity.with_few_threads(known(body)), prefix_free); });
  }

  bool matches(Expr expr, const nb::str& text, bool quoted) {
    const Symbols symbols = symbols_of(text, quoted);
    return in_compile([&] { return compilation_.automata.matches(known(expr), symbols); });
  }

  bool is_empty(Expr expr) {
    return in_compile([&] { return compilation_.automata.is_empty(known(expr)); });
  }

  bool can_afford(Expr expr, uint64_t work, bool unroll) {
    return in_compile([&] { return compilation_.automata.can_afford(known(expr), work, unroll); });
  }

  bool can_finish(Expr expr) {
    return in_compile([&] {
      weigh_guards(compilation_, single_bytes());
      return has_match(compilation_, known(expr));
    });
  }

  std::optional<NumberedIndex> finish(Expr root, const std::shared_ptr<SharedMaskCache>& mask_cache,
                                      const std::vector<TokenId>& eos) {
    return in_compile([&]() -> std::optional<NumberedIndex> {
      weigh_guards(compilation_, mask_cache->vocabulary());
      std::optional program = emit(compilation_, known(root), mask_cache->vocabulary(), eos);
      if (!program) return std::nullopt;
      const auto index = std::make_shared<Index>(mask_cache, std::move(*program), eos);
      return index->after_bytes(*index->start(), {}) ? std::optional(NumberedIndex(index)) : std::nullopt;
    });
  }

  std::shared_ptr<Program> part(Expr root, const SharedMaskCache& mask_cache) {
    return in_compile([&] {
      weigh_guards(compilation_, mask_cache.vocabulary());
      std::optional program = emit(compilation_, known(root), mask_cache.vocabulary(), {});
      return program ? std::make_shared<Program>(std::move(*program)) : nullptr;
    });
  }

 private:
  static Symbols symbols_of(const nb::str& text, bool quoted) {
    Symbols symbols;
    for (Py_ssize_t at = 0, length = PyUnicode_GetLength(text.ptr()); at < length; ++at) {
      symbols.push_back(PyUnicode_READ_CHAR(text.ptr(), at) + (quoted ? kQuoted : 0));
    }
    return symbols;
  }

  // No text is as long as the greatest count, so a greater bound is the same.
  static uint32_t count_of(const nb::int_& count) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(count.ptr(), &overflow);
    if (value < 0 && overflow <= 0) throw std::invalid_argument("A count cannot be negative.");
    return overflow > 0 ? kMostCount : static_cast<uint32_t>(std::min<int64_t>(value, kMostCount));
  }

  Compilation compilation_;
  Expressions& expressions_ = compilation_.expressions;
};

// Methods of `Expressions` that take one expression, two, or any number.
template <auto kMethod>
auto of_one(Builder& self, Expr expr) {
  return (self.expressions().*kMethod)(self.known(expr));
}

template <auto kMethod>
auto of_two(Builder& self, Expr first, Expr second) {
  return (self.expressions().*kMethod)(self.known(first), self.known(second));
}

template <auto kMethod>
Expr of_all(Builder& self, const Operands& all) {
  return (self.expressions().*kMethod)(self.all_known(all));
}

void bind_constructors(nb::class_<Builder>& builder) {
  builder.def("chars", &Builder::chars, "bounds"_a)
      .def(
          "symbol", [](Builder& self, Symbol code) { return self->symbol(std::min(code, 2 * kQuoted)); },
          "code"_a)
      .def("literal", &Builder::literal, "text"_a, "quoted"_a = false, "tail"_a = kEmpty,
           "The text or, if quoted, the text as it stands in a JSON string; and then the tail.")
      .def(
          "sequence",
          [](Builder& self, const Operands& parts) { return self.sequence(self.all_known(parts), kEmpty); },
          "parts"_a)
      .def("concat", of_two<&Expressions::concat>)
      .def("choice", of_all<&Expressions::choice>, "options"_a)
      .def("with_word", of_two<&Expressions::with_word>,
           "Their choice, in which the word shares its first symbols with those that begin alike.")
      .def("optional", [](Builder& self, Expr body) { return self->repeat(self.known(body), {0, 1}); })
      .def("repeat", &Builder::repeat, "body"_a, "least"_a, "most"_a.none())
      .def("intersection", of_all<&Expressions::intersection>)
      .def("complement", of_one<&Expressions::complement>)
      .def("difference",
           [](Builder& self, Expr kept, Expr removed) {
             return self->intersection({self.known(kept), self->complement(self.known(removed))});
           })
      .def("copy", &Builder::copy, "source"_a, "expr"_a,
           "An expression of another builder. It holds no rule.")
      .def("machine", &Builder::machine, "edges"_a, "accepting"_a,
           "An automaton, from each state's edges as (bounds, target). It starts in state 0.");
}

void bind_assertions(nb::class_<Builder>& builder) {
  builder.def("ahead", of_one<&Expressions::ahead>, "No symbol, where all the text that follows matches.")
      .def(
          "behind",
          [](Builder& self, Expr chars, bool negated) { return self->behind(self.known(chars), negated); },
          "chars"_a, "negated"_a = false)
      .def("start", [](Builder& self) { return self->start(); })
      .def("end", [](Builder& self) { return self->ahead(kEmpty); })
      .def(
          "scope", [](Builder& self, Expr body) { return self->scope(self.known(body)); },
          "The body as a whole text: its assertions see nothing outside it.");
}

void bind_rules(nb::class_<Builder>& builder) {
  builder
      .def(
          "rule", [](Builder& self, Expr body) { return self.rule(body, false); },
          "The same texts, emitted once and called from each place.")
      .def(
          "block", [](Builder& self, Expr body) { return self.rule(body, true); },
          "A rule none of whose texts begins another, such as a JSON string after its opening quote.")
      .def(
          "declare", [](Builder& self, bool prefix_free) { return self->declare(prefix_free); },
          "prefix_free"_a, "A call of a rule that `define` gives later, so that it may call itself.")
      .def("define", of_two<&Expressions::define>)
      .def("unordered", &Builder::unordered, "members"_a, "separator"_a, "arcs"_a, "endings"_a,
           "precedences"_a,
           "One member or more in any order, each (key or None if it may repeat, a word, the rest).\n\n"
           "A decision diagram says which stand together. Its arcs are (from, to, member, whether\n"
           "its key is absent), and its endings (state, the member that repeats, least, most).\n"
           "A precedence is (a key that always comes, a member that comes only after it).")
      .def("guard", &Builder::guard, "punctuation"_a, "count"_a, "sample"_a, "floor"_a = kNothing,
           "An opening bracket after which items must differ, or what cannot follow a repeated one.\n\n"
           "With a count, an item is due beside it: any of so many that the sample, a guarded array\n"
           "or object, can hold. It then also needs all that the floor, another such guard, needs.")
      .def(
          "special", [](Builder& self, TokenId token) { return self->special(token); }, "token"_a)
      .def(
          "tokens", [](Builder& self, TokenId first, TokenId last) { return self->tokens({first, last}); },
          "first"_a, "last"_a,
          "One text token whose id is in the range. Other tokens that spell its text do not match.")
      .def(
          "link", [](Builder& self, std::shared_ptr<Program> part) { return self->program(std::move(part)); },
          "part"_a, "The texts of a part that was compiled for the same vocabulary.");
}

void bind_questions(nb::class_<Builder>& builder) {
  builder
      .def("one_symbol", of_one<&Expressions::one_symbol>,
           "The expression as one set of symbols, if each of its options is one.")
      .def("is_assertion", of_one<&Expressions::is_assertion>)
      .def(
          "longest",
          [](Builder& self, Expr expr) {
            const uint32_t longest = self.expressions()[self.known(expr)].longest;
            return longest == kUnbounded ? std::nullopt : std::optional(longest);
          },
          "No text of it has more symbols.")
      .def("matches", &Builder::matches, "expr"_a, "text"_a, "quoted"_a = false)
      .def("is_empty", &Builder::is_empty, "expr"_a, "A declared rule counts as having texts.")
      .def("can_afford", &Builder::can_afford, "expr"_a, "work"_a, "unroll"_a = false,
           "Whether `is_empty` takes at most this much more work.")
      .def("can_finish", &Builder::can_finish, "expr"_a,
           "Whether it has a text, by the rules as they are defined.");
}

}  // namespace

void bind_builder(nb::module_& module) {
  nb::class_<Builder> builder(module, "Builder");
  builder.def(nb::init<uint64_t, uint64_t>(), "max_work"_a, "max_states"_a)
      .def("spend",
           [](Builder& self, uint64_t work) {
             self.limit().spend(std::min(work, WorkLimit::kMostUnits) * WorkLimit::kStepsPerUnit);
           })
      .def_prop_ro("work_done", [](Builder& self) { return self.limit().units_spent(); })
      .def("escape_only_where_needed", &Builder::escape_only_where_needed,
           "In all of this compile's JSON strings, a character has an escape only if JSON requires one.")
      .def("finish", &Builder::finish, "root"_a, "mask_cache"_a, "eos"_a,
           "The index, or None if the vocabulary can spell no match.")
      .def("part", &Builder::part, "root"_a, "mask_cache"_a,
           nb::sig("def part(self, root: int, mask_cache: SharedMaskCache) -> Program | None"),
           "The same as a program for `link`. It must hold no EOS.");
  bind_constructors(builder);
  bind_assertions(builder);
  bind_rules(builder);
  bind_questions(builder);
}

}  // namespace tokendex
