// Finds the counted repeats that could need too many threads at once.
//
// In `.*a.{100000}`, each "a" begins another count, and none of them includes another. Such an expression
// is determinised by the compile, which refuses it if that is too costly. So a step never is.
#pragma once

#include "compile/expressions.hpp"

namespace tokendex {

class Ambiguity {
 public:
  explicit Ambiguity(Expressions& expressions) : expressions_(expressions) {}

  // The body of a rule, with each part between its calls that needs it marked to be determinised.
  Expr guarded(Expr body);

 private:
  // An estimate of the counts that can be under way together, as factors of it.
  struct Weight {
    float due = 1;      // The product of the nested counts that are due.
    float allowed = 1;  // The product of those that are only allowed,
    float largest = 1;  // of which one always includes the others.

    [[nodiscard]] float threads() const { return due * allowed / largest; }
  };

  // What decides whether the next symbol always tells how a text goes on.
  struct Outlook {
    SetId first;
    SetId onward;  // The symbols that can continue a whole match.
    bool is_ambiguous;
  };

  Weight weight(Expr expr);
  bool is_ambiguous(Expr expr);
  Outlook outlook(Expr expr, const std::vector<Outlook>& parts);
  bool overlap(const std::vector<SetId>& sets);

  Expressions& expressions_;
  std::vector<Weight> weights_;
  HashTable<Outlook> outlooks_;
};

}  // namespace tokendex
