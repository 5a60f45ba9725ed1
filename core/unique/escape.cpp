#include "unique/escape.hpp"

#include <string_view>
#include <utility>

namespace tokendex {
namespace {

constexpr std::string_view kEscapeLetters = "bfnrt";
constexpr std::string_view kEscapedCharacters = "\b\f\n\r\t";

uint32_t hex_value(uint8_t digit) { return (digit <= '9' ? digit : digit + 9U) & 15; }

std::string utf8_of(uint32_t code) {
  const int more = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  std::string text(1, static_cast<char>(more == 0 ? code : 0xFF80U >> more | code >> (6 * more)));
  for (int i = more; i-- > 0;) text.push_back(static_cast<char>(0x80 | (code >> (6 * i) & 0x3F)));
  return text;
}

}  // namespace

std::string Escape::read(uint8_t byte) {
  if (hex_ == kClosed || (hex_ == 0 && byte == 'u')) {
    hex_ = uint32_t{hex_ == 0};
    return {};
  }
  if (hex_ == 0) {
    hex_ = kClosed;
    const size_t letter = kEscapeLetters.find(static_cast<char>(byte));
    return {letter == std::string_view::npos ? static_cast<char>(byte) : kEscapedCharacters[letter]};
  }
  hex_ = hex_ << 4 | hex_value(byte);
  if (hex_ < 0x10000) return {};
  const uint32_t unit = std::exchange(hex_, kClosed) & 0xFFFF;
  if (unit >= 0xD800 && unit < 0xDC00) {
    high_half_ = unit;
    return {};
  }
  const uint32_t high = std::exchange(high_half_, 0);
  return utf8_of(high != 0 ? 0x10000 + ((high & 0x3FF) << 10 | (unit & 0x3FF)) : unit);
}

}  // namespace tokendex
