// Hash-consed expressions over symbols. Equal expressions are equal integers, and a child's is the lower.
//
// The constructors keep a normal form, so that an expression has few distinct derivatives: concatenations
// nest to the right, choices and intersections are flat sorted sets, and adjacent lookaheads are one.
// So  (?:ab)c  and  a(?:bc)  are one integer, as are  b|a|b  and  a|b .
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "base/work_limit.hpp"
#include "compile/charsets.hpp"
#include "compile/id_table.hpp"
#include "program/counts.hpp"
#include "program/diagram.hpp"
#include "program/program.hpp"

namespace tokendex {

using Expr = uint32_t;
using Exprs = SmallVector<Expr>;
// What precedes a place in the text: a symbol that no lookbehind tells from the real one, or kAtStart.
using Context = uint32_t;

inline constexpr Expr kNothing = 0;
inline constexpr Expr kEmpty = 1;
inline constexpr Expr kAnySymbol = 2;
inline constexpr Expr kAnything = 3;
inline constexpr Context kAtStart = UINT32_MAX;

// Each comment says what `first` and `second` hold.
enum class Kind : uint8_t {
  kConstant,   // whether it matches the empty text
  kChars,      // a SetId
  kConcat,     // a head that is no concatenation, a tail
  kChoice,     // its operands' place and number
  kBoth,       // the same
  kRepeat,     // a body
  kNot,        // an operand
  kAhead,      // what all the rest of the text must match
  kBehind,     // a SetId, or kAtStart; whether it is negated
  kScope,      // a body whose assertions see no further than its own span, a Context
  kState,      // a machine, one of its states
  kRule,       // a body, whether it is prefix-free
  kDeclared,   // a position among the definitions, whether it is prefix-free
  kSpecial,    // a token
  kTokens,     // the first and the last of a range of ids
  kProgram,    // a position among the programs
  kUnordered,  // the place and number of its words among the operands
  kGuard,      // a position among the guards
};

// All but the last two pass from any child to its parent.
enum Flag : uint8_t {
  kLooksAhead = 1,
  kLooksBehind = 2,
  kMayDeadEnd = 4,  // Only its automaton tells which prefixes can finish.
  kHasCalls = 8,    // It holds a rule or a special token.
  kNullable = 16,   // It matches the empty text wherever it stands.
  kHasCount = 32,   // It is, or its chain of concatenations holds, a repeat of the form {0,n}.
};

struct Term {
  Kind kind = Kind::kConstant;
  uint8_t flags = 0;
  uint32_t first = 0;
  uint32_t second = 0;
  Counts counts{};
  uint32_t longest = 0;  // No text has more symbols.
};

// A deterministic automaton over sets of symbols. It starts in state 0.
struct Machine {
  struct Arc {
    SetId symbols;
    uint32_t target;
  };

  Words firsts{0};  // [state + 1] into `arcs`
  std::vector<Arc> arcs;
  std::vector<bool> accepting;

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(accepting.size()); }
  [[nodiscard]] std::span<const Arc> arcs_of(uint32_t state) const {
    return std::span(arcs).subspan(firsts[state], firsts[state + 1] - firsts[state]);
  }
  // Ends a state, whose arcs are those added since the last.
  void add_state(bool accepts) {
    firsts.push_back(static_cast<uint32_t>(arcs.size()));
    accepting.push_back(accepts);
  }
};

// One member or more, in any order, with the separator between each two.
struct Unordered {
  struct Member {
    Expr head;  // A word, after which it is taken. Those that begin alike are best kept together.
    Expr tail;
  };

  std::vector<Member> members;
  Expr separator = kEmpty;
  Diagram diagram;  // Of its members, only the keys count.
};

// A byte of punctuation that a uniqueness checker sees. With a count, an item is due next to it.
struct Guard {
  uint8_t byte = 0;
  uint32_t count = 0;      // The item may have to be any of so many,
  Expr sample = kNothing;  // which this guarded array or object holds.
  Expr floor = kNothing;   // Another guard, whose item may have to come instead. This one weighs no less.
};

class Expressions {
 public:
  explicit Expressions(WorkLimit& limit);

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(terms_.size()); }
  // A copy, since building more expressions moves the terms.
  Term operator[](Expr expr) const { return terms_[expr]; }
  [[nodiscard]] Kind kind(Expr expr) const { return terms_[expr].kind; }
  [[nodiscard]] bool has(Expr expr, int flags) const { return (terms_[expr].flags & flags) != 0; }
  // The first part of a concatenation, and the rest.
  [[nodiscard]] std::pair<Expr, Expr> split(Expr expr) const;
  // The expression, seen as a choice or an intersection.
  [[nodiscard]] Exprs operands(Expr expr, Kind kind) const;
  [[nodiscard]] bool is_assertion(Expr expr) const;
  [[nodiscard]] Expr body_of(Expr call) const;
  [[nodiscard]] Unordered unordered_of(Expr expr) const;
  [[nodiscard]] const Machine& machine_of(Expr state) const { return machines_[terms_[state].first]; }
  [[nodiscard]] const SetIds& behind_sets() const { return behind_sets_; }
  [[nodiscard]] const std::vector<Guard>& guards() const { return guards_; }
  [[nodiscard]] const Program& program_of(Expr expr) const { return *programs_[terms_[expr].first]; }
  Charsets& sets() { return sets_; }
  WorkLimit& limit() { return limit_; }

  Expr chars(WordSpan bounds);
  Expr symbol(Symbol code);
  Expr concat(Expr left, Expr right);
  Expr choice(const Exprs& options);
  // The choice of both, which shares the word's first symbols with those of the trie that begin alike.
  Expr with_word(Expr trie, Expr word);
  // The options of a choice, where those that begin with the same set share it. Not so before a call: each
  // keeps a thread of its own, which then stands at the rule's start, where the rule's partial masks serve.
  Exprs factored(Expr choice);
  Expr repeat(Expr body, Counts counts);
  // The expression as one set of symbols, if each of its options is one.
  std::optional<Expr> one_symbol(Expr expr);

  // An operand with assertions must be in a scope.
  Expr intersection(const Exprs& operands);
  // Every other text, over both planes: of use only inside an intersection or a lookahead.
  Expr complement(Expr operand);
  Expr ahead(Expr rest);
  Expr behind(Expr symbols, bool negated);
  Expr start();
  Expr scope(Expr body, Context context = kAtStart);
  // The same texts, from an automaton that the compile works out in full.
  Expr determinised(Expr body);
  Expr machine(Machine machine);
  Expr state(Expr sibling, uint32_t state);

  Expr rule(Expr body, bool prefix_free);
  Expr declare(bool prefix_free);
  void define(Expr call, Expr body);
  Expr special(uint32_t token);
  Expr tokens(TokenRange range);
  Expr program(std::shared_ptr<const Program> part);
  // It counts as having texts.
  Expr unordered(const Unordered& rule);
  // So does this.
  Expr guard(Guard guard);

  // Adds an expression of another compile, which must hold no rule. Gives [expr there] -> the same here, or
  // kNever for those that the root does not hold.
  Words copy(const Expressions& source, Expr root);
  Machine copy_machine(const Expressions& source, Machine machine);

 private:
  static constexpr int kInherited = kLooksAhead | kLooksBehind | kMayDeadEnd | kHasCalls;

  Expr add(const Term& term, WordSpan operands = {});
  Expr link(Expr head, Expr tail);
  [[nodiscard]] WordSpan operands_of(const Term& term) const {
    return WordSpan(operands_).subspan(term.first, term.second);
  }
  [[nodiscard]] Words held_by(Expr root) const;
  Exprs flatten(Kind kind, const Exprs& operands);
  void require_regular(Expr expr) const;

  WorkLimit& limit_;
  Charsets sets_;
  std::vector<Term> terms_;
  Words operands_;
  IdTable ids_;
  HashTable<Expr> joined_;
  std::array<Expr, 256> ascii_{};  // Of both planes.
  SetIds behind_sets_;
  std::vector<Machine> machines_;
  std::vector<Guard> guards_;
  std::vector<std::shared_ptr<const Program>> programs_;
  Exprs definitions_;
};

}  // namespace tokendex
