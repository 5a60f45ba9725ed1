// The tokens that a uniqueness checker must see. Only a comma between two items or members puts it in doubt.
#pragma once

#include "vocabulary/trie.hpp"

namespace tokendex {

struct CommaTokens {
  explicit CommaTokens(const TokenTexts& texts);

  Words all;
  Words after_quote;   // Only these can from inside a string,
  Words after_opener;  // and these while the checker is idle: a bracket and the start of a value come first.
  Trie quoted;         // Those with a quote or a backslash. Inside a string, any other only makes it longer.
};

}  // namespace tokendex
