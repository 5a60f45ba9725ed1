// The faults that the core reports. The binding turns each into the Python error of the same name.
#pragma once

#include <stdexcept>

namespace tokendex {

struct LimitError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require_sound(bool holds) {
  if (!holds) throw FormatError("a number in it is out of bounds");
}

}  // namespace tokendex
