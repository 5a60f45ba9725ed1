// From an expression to a program. Its size follows the expression's: counts and rules stay as they are.
#pragma once

#include <optional>
#include <vector>

#include "base/lexicon.hpp"
#include "base/program.hpp"
#include "compile/automata.hpp"

namespace tokendex {

// Whether there is any, whatever the vocabulary.
bool has_match(Expressions& expressions, Automata& automata, Expr root);

// Nothing if no match can be written with the bytes that the tokens hold.
std::optional<Program> emit(Expressions& expressions, Automata& automata, Expr root, const Lexicon& lexicon,
                            const std::vector<TokenId>& eos);

}  // namespace tokendex
