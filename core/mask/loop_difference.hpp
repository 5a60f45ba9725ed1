// A frame from which most tokens soon lead to a loop, as to the free text after a list of names, has nearly
// the loop's partial mask. A walk of only where the two frames have not yet met finds the difference.
// From  no!|[a-z]* , any letter but  n  leads to the loop. So it walks only  n  and  no , and adds  no! .
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mask/partial_mask.hpp"
#include "program/program.hpp"

namespace tokendex {

struct LoopDifference {
  Frame loop;
  Words added{};
  Words removed{};
  std::vector<Exit> added_exits{};
  std::vector<Exit> removed_exits{};
  uint32_t completion_bytes = 0;
};

// Nothing if there is no such loop, or the difference is large. It adds to `work`, in nodes of the trie.
std::optional<LoopDifference> walk_beside_loop(const Program& program, const TokenTrie& vocabulary,
                                               const Frame& frame, uint64_t& work);

OwnedMask amended(const Program& program, const TokenTrie& vocabulary, const PartialMaskPtr& of_loop,
                  LoopDifference difference);

}  // namespace tokendex
