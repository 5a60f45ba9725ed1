// The tokens that can put a uniqueness checker in doubt. Only a comma between two items or members does that.
#pragma once

#include "vocabulary/trie.hpp"

namespace tokendex {

struct CommaTokens {
  explicit CommaTokens(const TokenTexts& texts);

  Words all;
  Words after_quote;   // Only these can from inside a string,
  Words after_opener;  // and these while the checker is idle: a bracket and the start of a value come first.
};

}  // namespace tokendex
