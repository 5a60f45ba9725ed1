#pragma once

#include <memory>

#include "match/monitor.hpp"
#include "match/stack.hpp"

namespace tokendex {

// Where a text stands. Immutable.
struct State {
  Stack stack;
  std::shared_ptr<const Monitor> monitor{};  // Null while it is idle.

  [[nodiscard]] Hash hash() const { return monitor ? stack.hash().with(monitor->hash()) : stack.hash(); }
  [[nodiscard]] bool is_in_doubt() const { return monitor && monitor->is_in_doubt(); }
};

using StatePtr = std::shared_ptr<const State>;  // Null after the EOS.

}  // namespace tokendex
