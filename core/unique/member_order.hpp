// An object's value is the same in each order of its members, so a search for a new value need try only one.
// With  a  and  b  both required, it tries  {"a"  and never  {"b" . Or 20 members would take a million tries.
#pragma once

#include "parse/stack.hpp"

namespace tokendex {

// Whether each thread is in a key of an object with more than so many members, and has passed over the first
// required one that could have come.
bool is_out_of_order(const Program& program, const Stack& stack, size_t few_members);

}  // namespace tokendex
