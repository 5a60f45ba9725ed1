// A program as text, for people. docs/architecture.md says how to read it. That of  a[b-z]{2,30}  is:
//
//   start 0
//   rule 1
//     0: 'a' -> 1
//     1: call 2{2,30} -> 3
//     3: end
//   rule 2, counted
//     2: [b-z] tick -> 2 | end
#pragma once

#include <string>

#include "program/program.hpp"

namespace tokendex {

std::string dump(const Program& program);

}  // namespace tokendex
