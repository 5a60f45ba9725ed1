// A JSON number that is read a byte at a time. Its value is the same for  1 ,  1.0  and  10e-1 .
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/hash.hpp"

namespace tokendex {

class Numeral {
 public:
  static constexpr size_t kDigitsOfDouble = 15;

  static bool may_hold(uint8_t byte);
  // False changes nothing: the byte is no part of a number.
  bool read(uint8_t byte);
  // The nearest double, as most parsers take it. Zero has no sign.
  [[nodiscard]] double value() const;
  // Its sign and digits, if it is so far just those of an integer that is not 0 and that a double holds
  // exactly.
  [[nodiscard]] std::optional<std::string> plain_text() const;
  // The same for two numerals exactly if their values are. It is the plain text, if the value has one.
  [[nodiscard]] std::string canonical_text() const;
  [[nodiscard]] Hash hash() const;
  // The same for all fractions that no further digit can turn into another double.
  [[nodiscard]] Hash outline() const;

 private:
  enum class Part : uint8_t { kWhole, kFraction, kExponent };

  std::string digits_;  // From the first that is not 0.
  int64_t decimals_ = 0;
  int64_t exponent_ = 0;
  Part part_ = Part::kWhole;
  bool is_negative_ = false;
  bool is_exponent_negative_ = false;
};

}  // namespace tokendex
