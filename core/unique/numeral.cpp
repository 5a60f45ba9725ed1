#include "unique/numeral.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "base/work_limit.hpp"

namespace tokendex {

bool Numeral::may_hold(uint8_t byte) {
  return (byte >= '0' && byte <= '9') || byte == '-' || byte == '+' || byte == '.' || byte == 'e' ||
         byte == 'E';
}

bool Numeral::read(uint8_t byte) {
  constexpr int64_t kBeyondDoubles = 400;  // In powers of 10.
  const bool is_digit = byte >= '0' && byte <= '9';
  if (is_digit && part_ == Part::kExponent) {
    // Exponents that make no difference are one, so that a search does not try each.
    const auto most = digits_.empty() ? 0 : kBeyondDoubles + decimals_ + static_cast<int64_t>(digits_.size());
    exponent_ = std::min(10 * exponent_ + (byte - '0'), most);
  } else if (is_digit) {
    if (byte != '0' || !digits_.empty()) digits_.push_back(static_cast<char>(byte));
    decimals_ += int64_t{part_ == Part::kFraction};
  } else if (byte == '-') {
    (part_ == Part::kExponent ? is_exponent_negative_ : is_negative_) = true;
  } else if (byte == '.' || byte == 'e' || byte == 'E') {
    part_ = byte == '.' ? Part::kFraction : Part::kExponent;
  } else {
    return byte == '+';
  }
  return true;
}

double Numeral::value() const {
  if (digits_.empty()) return 0;
  charge(digits_.size() / 16);
  // With no decimal point, the locale has no say.
  const int64_t exponent = (is_exponent_negative_ ? -exponent_ : exponent_) - decimals_;
  const double size = std::strtod((digits_ + 'e' + std::to_string(exponent)).c_str(), nullptr);
  return is_negative_ && size != 0 ? -size : size;
}

std::optional<std::string> Numeral::plain_text() const {
  if (part_ != Part::kWhole || digits_.empty() || digits_.size() > kDigitsOfDouble) return std::nullopt;
  return is_negative_ ? '-' + digits_ : digits_;
}

std::string Numeral::canonical_text() const {
  if (std::optional plain = plain_text()) return std::move(*plain);
  const double own = value();
  if (std::abs(own) < 1e15 && own == std::trunc(own)) return std::to_string(static_cast<int64_t>(own));
  const auto bits = std::bit_cast<std::array<char, sizeof(double)>>(own);
  return 'e' + std::string(bits.begin(), bits.end());
}

Hash Numeral::hash() const {
  charge(digits_.size() / 16);
  Hash hash =
      hash_of(static_cast<uint32_t>(part_), uint32_t{is_negative_} << 1 | uint32_t{is_exponent_negative_});
  for (const char digit : digits_) hash = hash.with(static_cast<uint64_t>(digit));
  return hash.with(static_cast<uint64_t>(decimals_)).with(static_cast<uint64_t>(exponent_));
}

Hash Numeral::outline() const {
  if (part_ != Part::kFraction || digits_.size() <= kDigitsOfDouble) return hash();
  Numeral highest = *this;
  for (size_t i = 0; i < kDigitsOfDouble; ++i) highest.read('9');
  const double own = value();
  return own == highest.value() ? Hash{}.with(std::bit_cast<uint64_t>(own)) : hash();
}

}  // namespace tokendex
