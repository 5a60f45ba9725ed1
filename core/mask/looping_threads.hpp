// Finds the subtrees whose tokens one of a state's threads can read by itself, whatever the others do.
//
// After  a  in  [a-z]+(or[a-z]+)* , an  o  starts a second thread, so the state changes. But the first thread
// loops on each letter, so all the words below  a  stay inside the frame, and a walk need not read them.
#pragma once

#include <cstdint>
#include <vector>

#include "base/hash.hpp"
#include "parse/lazy_dfa.hpp"
#include "vocabulary/token_table.hpp"

namespace tokendex {

class LoopingThreads {
 public:
  LoopingThreads(const Program& program, const TokenTable& table, const Dfa& dfa)
      : program_(program), table_(table), dfa_(dfa) {}

  // Whether each character in the node's subtree leads one thread back to its node.
  bool cover(Dfa::State state, TrieIndex node);
  // So many finish the frame after any token that was covered.
  [[nodiscard]] uint64_t most_completion_bytes() const { return most_completion_bytes_; }

 private:
  // The edges from a node of the program to itself.
  struct Loop {
    std::vector<SpellingId> spellings;
    Kinds read = 0;
    Kinds unread = Kinds{1} << CharacterKinds::kIrregular;
  };
  struct Looping {
    uint32_t loop;
    uint64_t completion_bytes;
  };
  struct Known {
    bool is_known = false;
    std::vector<Looping> threads;
  };

  const std::vector<Looping>& threads_of(Dfa::State state);
  uint32_t loop_at(NodeId node);
  bool reads(Loop& loop, Kinds kinds) const;

  const Program& program_;
  const TokenTable& table_;
  const Dfa& dfa_;
  std::vector<Loop> loops_;
  HashTable<uint32_t> loop_ids_;  // By node. kNever where there is none.
  std::vector<Known> known_;      // [state]
  uint64_t most_completion_bytes_ = 0;
};

}  // namespace tokendex
