// Where a text stands.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "parse/stack.hpp"
#include "unique/checker.hpp"

namespace tokendex {

// Immutable. A checker serves only the threads that read the bracket at which it started. So where a bracket
// may or may not begin an array of distinct items, as after free text, a state has a reading for each case.
struct State {
  Stack stack;  // Of all readings.
  std::shared_ptr<const UniquenessChecker>
      checker{};  // Null while it is idle, and where there are several readings.
  std::shared_ptr<const std::vector<State>> several{};

  // Each has one checker or none.
  [[nodiscard]] std::span<const State> readings() const { return several ? *several : std::span(this, 1); }
  [[nodiscard]] Hash hash() const {
    return several ? hash_of_several() : checker ? stack.hash().with(checker->hash()) : stack.hash();
  }
  [[nodiscard]] bool has_checker() const { return checker || several; }
  [[nodiscard]] bool is_in_doubt() const { return several || (checker && checker->is_in_doubt()); }

 private:
  [[nodiscard]] Hash hash_of_several() const;
};

using StatePtr = std::shared_ptr<const State>;  // Null after the EOS.

// The state that allows what any of them does. There must be one.
State united(const Program& program, std::vector<State> states);

}  // namespace tokendex
