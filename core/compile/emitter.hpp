// From an expression to a program. Its size follows the expression's: counts and rules stay as they are.
#pragma once

#include <optional>
#include <vector>

#include "base/lexicon.hpp"
#include "base/program.hpp"
#include "compile/ambiguity.hpp"
#include "compile/automata.hpp"
#include "compile/speller.hpp"

namespace tokendex {

// What the guards weigh beyond their own byte.
struct Reserves {
  Words of_guards;             // What `find_reserve` gave. No text passes a guard that has kNever.
  std::vector<bool> was_read;  // [guard]

  uint32_t read(uint32_t guard) {
    was_read[guard] = true;
    return of_guards[guard];
  }
};

// All that one compile holds.
struct Compilation {
  Budget budget;
  Expressions expressions{budget};
  Automata automata{expressions};
  Ambiguity ambiguity{expressions, automata};
  Reserves reserves{};
  Escapes escapes = Escapes::kUsual;
};

// Whether there is any, whatever the vocabulary.
bool has_match(Compilation& compilation, Expr root);

// Nothing if no match can be written with the bytes that the tokens hold.
std::optional<Program> emit(Compilation& compilation, Expr root, const Lexicon& lexicon,
                            const std::vector<TokenId>& eos);

}  // namespace tokendex
