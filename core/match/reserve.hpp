// How many tokens a budget must keep for an item that is due and has to differ from those before it.
//
// The closing text repeats its shortest item. So the guard before such an item weighs more than its one byte:
// enough for a detour to any of `count` distinct items. Fewer than that can have come, so one is still free.
#pragma once

#include <cstdint>

#include "base/lexicon.hpp"
#include "base/program.hpp"

namespace tokendex {

// The sample is the program of a guarded array or object, with one such item or more. kNever if there are
// fewer than `count` of them, and otherwise `least` or more.
uint32_t find_reserve(const Program& sample, const Lexicon& lexicon, uint32_t count, uint32_t least);

}  // namespace tokendex
