// Finds the expressions that could need too many threads at once.
//
// In `.*a.{100000}`, each "a" begins another count, and no two of them are one thread. Such an expression
// is determinised by the compile, which refuses it if that is too costly. So a step never is.
#pragma once

#include "compile/automata.hpp"
#include "compile/expressions.hpp"

namespace tokendex {

class Ambiguity {
 public:
  Ambiguity(Expressions& expressions, Automata& automata) : expressions_(expressions), automata_(automata) {}

  // The body of a rule, with each part between its calls that needs it determinised.
  Expr with_few_threads(Expr body);
  // Whether the next symbol shows that no text of it begins another.
  bool is_prefix_free(Expr expr);
  // At least the symbols that it can begin with, unless it is ambiguous.
  SetId first_symbols(Expr expr) { return outlook_of(expr).first; }

 private:
  // An estimate of what can be under way together, if the text is as ambiguous as can be.
  struct Weight {
    float places = 0;     // Threads, each with its own node or counts.
    float counts = 1;     // The product of the nested counts,
    float largest = 1;    // of which one needs no threads of its own.
    bool is_word = true;  // Whether it is only letters. Few words of a choice are ever under way together.

    [[nodiscard]] bool is_heavy() const;
  };

  // What decides whether the next symbol always tells how a text goes on.
  struct Outlook {
    SetId first;
    SetId onward;  // The symbols that can continue a whole match.
    bool is_ambiguous;
  };

  Weight weight(Expr expr);
  Weight weigh(Expr expr);
  Outlook outlook_of(Expr expr);
  Outlook outlook(Expr expr, const SmallVector<Outlook>& parts);
  bool overlap(const SetIds& sets);

  Expressions& expressions_;
  Automata& automata_;
  std::vector<Weight> weights_;
  HashTable<Outlook> outlooks_;
};

}  // namespace tokendex
