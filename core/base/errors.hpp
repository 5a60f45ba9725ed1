// The faults that the core reports. The binding turns each into the Python error of the same name.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tokendex {

struct LimitError : std::runtime_error {
  LimitError(const std::string& cause, std::string advice)
      : std::runtime_error(cause), remedy(std::move(advice)) {}

  std::string remedy;  // Like the cause, a sentence without its full stop.
};

struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require_sound(bool holds) {
  if (!holds) throw FormatError("a number in it is out of bounds");
}

}  // namespace tokendex
