// How many tokens a budget must keep for an item that is due and has to differ from those before it.
//
// The shortest completion repeats its shortest item. So the guard before such an item weighs more than its
// one byte: enough for a detour to any of `count` distinct items. Fewer than that can have come, so one is
// still free.
// For two items of  1|234 , a byte a token, it is  [1,1]  and must be  [1,234] . So the comma weighs 2 more.
#pragma once

#include "compile/emitter.hpp"

namespace tokendex {

// Sets the compilation's `extra_weights`, which `emit` needs.
void weigh_guards(Compilation& compilation, const TokenTrie& vocabulary);

}  // namespace tokendex
