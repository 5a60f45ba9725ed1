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

// All that one compile holds.
struct Compilation {
  Budget budget;
  Expressions expressions{budget};
  Automata automata{expressions};
  Ambiguity ambiguity{expressions, automata};
  Words reserves{};  // [guard] -> what `find_reserve` gave, as far as it has been asked
  Escapes escapes = Escapes::kUsual;
};

// Whether there is any, whatever the vocabulary.
bool has_match(Compilation& compilation, Expr root);

// Nothing if no match can be written with the bytes that the tokens hold.
std::optional<Program> emit(Compilation& compilation, Expr root, const Lexicon& lexicon,
                            const std::vector<TokenId>& eos);

}  // namespace tokendex
