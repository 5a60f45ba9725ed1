// The text that a state leaves no choice about. At the start of  yes|yet , that is  ye .
#pragma once

#include <string>

#include "engine/index.hpp"

namespace tokendex {

// What every completion from the state starts with, up to 4 MiB. It can stop inside a character.
std::string forced_bytes(Index& index, const StatePtr& state);

}  // namespace tokendex
