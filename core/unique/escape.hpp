// An escape in a JSON string, read a byte at a time. The last byte of  \u00e9  gives the two of  é .
#pragma once

#include <cstdint>
#include <string>

#include "base/hash.hpp"

namespace tokendex {

class Escape {
 public:
  // Whether the next byte belongs to it.
  [[nodiscard]] bool is_open() const { return hex_ != kClosed; }
  // The same, or the second half of a surrogate pair is due.
  [[nodiscard]] bool is_idle() const { return !is_open() && high_half_ == 0; }
  [[nodiscard]] Hash hash() const { return hash_of(hex_, high_half_); }

  // The first byte is the backslash. It gives the character in UTF-8, once that is complete.
  std::string read(uint8_t byte);

 private:
  static constexpr uint32_t kClosed = UINT32_MAX;

  uint32_t hex_ = kClosed;  // 0 after the backslash. After a `u`, a 1 and then the digits.
  uint32_t high_half_ = 0;
};

}  // namespace tokendex
