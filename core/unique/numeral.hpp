// A JSON number that is read a byte at a time. Its value is the same for  1 ,  1.0  and  10e-1 .
#pragma once

#include <cstdint>
#include <string>

#include "base/hash.hpp"

namespace tokendex {

class Numeral {
 public:
  // False changes nothing: the byte is no part of a number.
  bool read(uint8_t byte);
  // The nearest double, as most parsers take it. Zero has no sign.
  [[nodiscard]] double value() const;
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
