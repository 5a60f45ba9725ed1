// Converts the byte automaton of a version 1 index. Each state becomes the node of the same number.
#pragma once

#include <cstdint>
#include <vector>

#include "program/program.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

// docs/file-format.md describes these arrays.
struct ByteAutomaton {
  std::vector<uint8_t> byte_classes;
  uint32_t class_count = 0;
  std::vector<uint8_t> slots;
  Words shapes;
  Words first_edges;
  Words targets;
  Words mask_ids;
};

// Throws FormatError if a number is out of bounds, or if no text matches.
Program convert(const ByteAutomaton& automaton, const TokenTrie& vocabulary);

}  // namespace tokendex
