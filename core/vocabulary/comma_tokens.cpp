#include "vocabulary/comma_tokens.hpp"

#include <algorithm>
#include <string_view>

namespace tokendex {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool opens_an_element(std::string_view text) {
  constexpr std::string_view kFirstOfValue = "\"[{-0123456789tfn";
  for (size_t at = text.find_first_of("[{"); at != kNowhere; at = text.find_first_of("[{", at + 1)) {
    const size_t next = text.find_first_not_of(" \t\n\r", at + 1);
    if (next != kNowhere && kFirstOfValue.find(text[next]) != kNowhere) return true;
  }
  return false;
}

Words with_quote_or_backslash(const TokenTexts& texts) {
  Words tokens;
  for (size_t at = texts.offsets[0]; at < texts.offsets.back(); ++at) {
    if (texts.data[at] != '"' && texts.data[at] != '\\') continue;
    const auto end = std::ranges::upper_bound(texts.offsets, at);
    tokens.push_back(static_cast<TokenId>(end - texts.offsets.begin() - 1));
    at = *end - 1;
  }
  return tokens;
}

}  // namespace

CommaTokens::CommaTokens(const TokenTexts& texts) : quoted(texts, with_quote_or_backslash(texts)) {
  const std::string_view data(reinterpret_cast<const char*>(texts.data.data()), texts.data.size());
  for (size_t at = texts.offsets[0]; (at = data.find(',', at)) != kNowhere;) {
    const auto end = std::ranges::upper_bound(texts.offsets, at);
    const auto token = static_cast<TokenId>(end - texts.offsets.begin() - 1);
    const std::string_view text = data.substr(texts.offsets[token], texts[token].size());
    const size_t comma = text.rfind(',');
    all.push_back(token);
    if (text.find('"') < comma) after_quote.push_back(token);
    if (opens_an_element(text.substr(0, comma))) after_opener.push_back(token);
    at = *end;
  }
}

}  // namespace tokendex
