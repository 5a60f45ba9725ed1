// The faults that the core reports. The binding turns each into the Python error of the same name.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tokendex {

struct LimitError : std::exception {
  // None ends in a full stop.
  struct Parts {
    std::string subject;  // If a front end may know better what it is. With none, the cause is a sentence.
    std::string cause;
    std::string remedy;
    std::string option;  // How to raise the limit, if it can be raised.
  };

  explicit LimitError(Parts given) : parts(std::move(given)) {}
  [[nodiscard]] const char* what() const noexcept override { return parts.cause.c_str(); }

  Parts parts;
};

struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require_sound(bool holds) {
  if (!holds) throw FormatError("a number in it is out of bounds");
}

}  // namespace tokendex
