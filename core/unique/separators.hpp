// Whether an item that repeats is a dead end. It is in  ["a","a"  if the comma or bracket after it can only
// be a guard, and not if another branch of the pattern reads the same array without them.
#pragma once

#include <string_view>

#include "parse/stack.hpp"

namespace tokendex {

inline constexpr std::string_view kAfterScalar = ",]} \t\n\r";

// Whether the threads can reach a comma or a closing bracket, over white space, only by a guard.
// `if_returned` stands for what lies below them. It may give false for such threads too.
bool has_only_guards(const Program& program, const Stack& stack, bool if_returned);

}  // namespace tokendex
