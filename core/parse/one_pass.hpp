// The usual step: one thread reads a byte in one way. This does in place what `Stepper` does with lists.
// At the start of  ab|[ac]d , it reads all of  cd . It leaves  ad  to the stepper, as two edges read its  a .
#pragma once

#include "base/words.hpp"
#include "parse/stack.hpp"

namespace tokendex {

enum class Settled : bool { kNo, kYes };  // If not, `Stepper::settle` must follow.

// Takes bytes off the front, maybe none, for as long as the threads are one and a short search finds exactly
// one way.
Settled advance_one_pass(const Program& program, Threads& threads, ByteSpan& bytes);

}  // namespace tokendex
