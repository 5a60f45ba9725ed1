// From an expression to a program. Its size follows the expression's: counts and rules stay as they are.
// So  a[b-z]{2,30}  has four nodes, which program/dump.hpp shows, and  a[b-z]{2,30000}  has the same four.
#pragma once

#include <optional>
#include <vector>

#include "compile/ambiguity.hpp"
#include "compile/automata.hpp"
#include "compile/speller.hpp"
#include "program/program.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

// What the guards weigh beyond their own byte.
struct ExtraWeights {
  Words of_guards;             // What `weigh_guards` gave. No text passes a guard that has kNever.
  std::vector<bool> was_read;  // [guard]

  uint32_t read(uint32_t guard) {
    was_read[guard] = true;
    return of_guards[guard];
  }
};

// All that one compile holds.
struct Compilation {
  WorkLimit limit;
  Expressions expressions{limit};
  Automata automata{expressions};
  Ambiguity ambiguity{expressions, automata};
  ExtraWeights extra_weights{};
  Escapes escapes = Escapes::kUsual;
};

// Whether there is any, whatever the vocabulary.
bool has_match(Compilation& compilation, Expr root);

// Nothing if no match can be written with the bytes that the tokens hold.
std::optional<Program> emit(Compilation& compilation, Expr root, const TokenTrie& vocabulary,
                            const std::vector<TokenId>& eos);

}  // namespace tokendex
