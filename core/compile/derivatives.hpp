// What is left of an expression after one symbol, for all symbols at once. Each is taken when first needed.
// Of  ab|ac|b* , the symbol  a  leaves  b|c ,  b  leaves  b* , and any other nothing. It accepts, by  b* .
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "compile/expressions.hpp"

namespace tokendex {

struct Remainder {
  SetId symbols;
  Expr rest;
};
using Remainders = SmallVector<Remainder>;

struct Derivative {
  Remainders remainders;  // Their sets are disjoint.
  // What the rest of the text must match for the expression to match no symbol here.
  Expr condition = kNothing;
  bool accepts = false;  // Whether it matches at the end of the text.
};

class Derivatives {
 public:
  explicit Derivatives(Expressions& expressions) : expressions_(expressions) {}

  // The expression has no rule in it, and its assertions are all in a scope.
  Derivative of(Expr expr);

 private:
  struct Known {
    uint32_t first;
    uint32_t count;
    Expr condition;
    bool accepts;
  };

  [[nodiscard]] Hash key(Expr expr, Context context) const;
  // A derivative that is not known yet joins `wanted_`, and the attempt that needs it is made again later.
  Derivative known(Expr expr, Context context);
  [[nodiscard]] bool must_wait() const { return wanted_.size() > attempt_; }

  Derivative derive(Expr expr, Context context);
  Derivative derive_concat(const Term& term, Context context);
  Derivative derive_choice(Expr expr, Context context);
  Derivative derive_repeat(const Term& term, Context context);
  Derivative derive_both(Expr expr, Context context);
  Derivative derive_not(const Term& term, Context context);
  Derivative derive_scope(const Term& term);
  Derivative derive_state(Expr expr);

  template <class Join>
  Remainders combine(const Remainders& overlapping, Join join);
  Remainders gather(Remainders disjoint);
  Remainders merge(const Remainders& overlapping);
  Remainders then(Remainders remainders, Expr tail);
  Remainders provided(Expr condition, const Remainders& remainders, Context context);
  Hash form_of(Expr term);
  void keep_widest(const Exprs& alike, Exprs& kept);
  Expr unite(const Exprs& rests);

  Expressions& expressions_;
  HashTable<Known> known_;
  HashTable<Hash> forms_;
  std::vector<Remainder> remainders_;
  std::vector<std::pair<Expr, Context>> wanted_;
  size_t attempt_ = 0;
};

}  // namespace tokendex
