// The usual step: a thread or two read a byte, each in a way of its own. This does in place what `Stepper`
// does with lists. At the start of  ab|[ac]d , it reads all of  cd , and of  ad  too, with two threads after
// the  a . It leaves a byte to the stepper if several ways to read it make calls, as those may share a stack.
#pragma once

#include "base/words.hpp"
#include "parse/stack.hpp"

namespace tokendex {

enum class Settled : bool { kNo, kYes };  // If not, `Stepper::settle` must follow.

// Takes bytes off the front, maybe none, for as long as the threads are few and a short search finds all
// their ways on.
Settled advance_one_pass(const Program& program, Threads& threads, ByteSpan& bytes);

}  // namespace tokendex
