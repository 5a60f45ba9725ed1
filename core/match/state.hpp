// Where a text stands.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "match/monitor.hpp"
#include "match/stack.hpp"

namespace tokendex {

// Immutable. A monitor serves only the threads that read the bracket at which it started. So where a bracket
// may or may not begin an array of distinct items, as after free text, a state has a reading for each case.
struct State {
  Stack stack;                               // Of all readings.
  std::shared_ptr<const Monitor> monitor{};  // Null while it is idle, and where there are several readings.
  std::shared_ptr<const std::vector<State>> several{};

  // Each has one monitor or none.
  [[nodiscard]] std::span<const State> readings() const { return several ? *several : std::span(this, 1); }
  [[nodiscard]] Hash hash() const {
    return several ? hash_of_several() : monitor ? stack.hash().with(monitor->hash()) : stack.hash();
  }
  [[nodiscard]] bool is_monitored() const { return monitor || several; }
  [[nodiscard]] bool is_in_doubt() const { return several || (monitor && monitor->is_in_doubt()); }

 private:
  [[nodiscard]] Hash hash_of_several() const;
};

using StatePtr = std::shared_ptr<const State>;  // Null after the EOS.

// The state that allows what any of them does. There must be one.
State united(const Program& program, std::vector<State> states);

}  // namespace tokendex
