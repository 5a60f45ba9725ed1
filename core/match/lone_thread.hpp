// The usual step: one thread reads a byte in one way. These do in place what `Stepper` does with lists.
#pragma once

#include <cstdint>

#include "match/stack.hpp"

namespace tokendex {

// False, and nothing changes, unless a short search finds exactly one way.
bool read_alone(const Program& program, Thread& thread, uint8_t byte);
// False if `Stepper::settle` has more to do.
bool settle_alone(const Program& program, Thread& thread);

}  // namespace tokendex
