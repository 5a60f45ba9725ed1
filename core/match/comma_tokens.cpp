#include "match/comma_tokens.hpp"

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

}  // namespace

CommaTokens::CommaTokens(const TokenTable& table) : all_(table.holders(',')) {
  for (const TokenId token : all_) {
    const ByteSpan bytes = table.bytes(token);
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const size_t comma = text.rfind(',');
    if (text.find('"') < comma) after_quote_.push_back(token);
    if (opens_an_element(text.substr(0, comma))) after_opener_.push_back(token);
  }
}

}  // namespace tokendex
