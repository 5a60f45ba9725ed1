// The usual step: one thread reads a byte in one way. This does in place what `Stepper` does with lists.
#pragma once

#include "base/words.hpp"
#include "match/stack.hpp"

namespace tokendex {

// Takes bytes off the front for as long as the threads are one, and a short search finds exactly one way.
// False if `Stepper::settle` then has more to do.
bool advance_alone(const Program& program, Threads& threads, ByteSpan& bytes);

}  // namespace tokendex
