// The tokens that a network takes whole. An EOS among them is a way on only where the match ends with it.
// So of  a<EOS>b|c<EOS> , only  c<EOS>  is left.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "compile/network.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

struct SpecialTokenError : std::invalid_argument {
  SpecialTokenError(TokenId token, const std::string& cause, const char* advice)
      : std::invalid_argument("Token " + std::to_string(token) + " " + cause), remedy(advice) {}

  const char* remedy;
};

// The network must be trimmed, and stays so. Throws SpecialTokenError for a token that is text, and for
// an EOS that is the only way on in a rule that ends the match after one call and not after another.
void resolve_special_tokens(Network& network, const TokenTrie& vocabulary, const std::vector<TokenId>& eos);

}  // namespace tokendex
