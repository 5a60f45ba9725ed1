// Programs that were compiled by themselves, such as each tool's, as rules of a larger one.
// A part's nodes go after the program's own, and each call of its stub becomes a call of its start.
#pragma once

#include <cstdint>

#include "base/hash.hpp"
#include "program/program.hpp"

namespace tokendex {

// At least the bytes that a text of it can begin with.
ByteSet first_bytes(const Program& program);

// Appends parts to a program. They share the spellings and the rows of lengths that they have in common.
class Linker {
 public:
  // The program must not yet have the node that ends its edges.
  explicit Linker(Program& program) : program_(program) {}

  // Where the part starts. `follow` is what can come after it.
  NodeId append(const Program& part, const ByteSet& follow);

 private:
  Words append_spellings(const Spellings& spellings);
  Words append_lengths(const LengthsTable& lengths);

  Program& program_;
  HashTable<SpellingId> spellings_;
  HashTable<LengthsId> rows_;
};

}  // namespace tokendex
