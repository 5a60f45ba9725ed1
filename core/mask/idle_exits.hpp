// Drops the exits that can add no token to a mask. A name may end at any letter if a keyword can follow it,
// so its frame has an exit at nearly every node of the trie, and each caller would walk them all.
//
// In  <[a-z]+>or[(] , each of the tokens  for  for(  for;  has an exit before its  o . The first stays inside
// anyway. The third holds a  ;  that nothing after the rule and some letters can read. Only  for(  needs it.
#pragma once

#include <span>
#include <vector>

#include "mask/partial_mask.hpp"
#include "program/program.hpp"

namespace tokendex {

// At least the characters that can come first after a rule and any run of ASCII letters, digits and `_`.
struct AfterWord {
  ByteSet first_bytes = ByteSet::all();
  ByteSet second_bytes = ByteSet::all();

  // Whether such a run can follow the rule. If not, this is all characters.
  static bool matters(const Rule& rule);
  static AfterWord of(const Program& program, NodeId node);
};

// For a frame with no tally, at the node. All tokens of the subtrees at `whole` are known to be inside.
void drop_idle_exits(const Program& program, NodeId node, const TokenTrie& vocabulary, const TokenSet& inside,
                     std::span<const TrieIndex> whole, std::vector<Exit>& exits);

}  // namespace tokendex
