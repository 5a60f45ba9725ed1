// Follows texts with a program and a checker together. It serves one task.
//
// The program alone allows too much: repeats, and beginnings that can only end in one. A state is *safe* if
// it is in no doubt, or its shortest completion ends the doubt. The program's shortest completion then holds
// for it. Any other state can finish if a search finds a safe one.
// With the items "ab" and "cd", the program allows  a  after  ["ab"," . But that can only end in a repeat.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "budget/shortest_completion.hpp"
#include "parse/lazy_dfa.hpp"
#include "unique/state.hpp"
#include "unique/unused_values.hpp"

namespace tokendex {

class GuardedWalk {
 public:
  struct Cursor {
    Dfa::State state = Dfa::kDead;
    UniquenessChecker checker;
    bool has_repeated = false;  // It has passed a repeated item, with the threads that have no guard there.
  };

  GuardedWalk(const Program& program, const TokenTrie& vocabulary, Completions& completions)
      : program_(program),
        vocabulary_(vocabulary),
        completions_(completions),
        dfa_(program),
        unused_(program, dfa_) {}

  Cursor at(const State& state);  // It has one reading.
  [[nodiscard]] State state(const Cursor& cursor) const;
  [[nodiscard]] const Stack& stack(const Cursor& cursor) const { return dfa_[cursor.state]; }

  // False if the text cannot go on so. The cursor is then of no more use.
  bool read(Cursor& cursor, uint8_t byte);
  // A cursor for each reading of the bytes.
  std::vector<Cursor> read_all(const Cursor& cursor, ByteSpan bytes);
  // The first of its shortest completion, or kNever.
  uint32_t completion_byte(const Cursor& cursor);

  bool is_safe(const Cursor& cursor);
  // A safe place, here or further on, by way of which so many tokens finish a match.
  std::optional<Cursor> find_safe(const Cursor& cursor, uint32_t most_tokens);
  bool fits(const Cursor& cursor, uint32_t most_tokens);

  // These take tokens out of the program's mask if `room` more cannot finish a match after them. The first
  // tries those that stay in doubt, and the second those that it is given.
  void forbid_in_doubt(const Cursor& cursor, uint32_t room, Mask mask);
  void forbid_among(const Cursor& cursor, WordSpan tokens, uint32_t room, Mask mask);

 private:
  enum class Next : uint8_t { kDescend, kPass, kStop };
  enum class Verdict : uint8_t { kUnknown, kFits, kUsedUp };
  enum class Goal : uint8_t { kSafePlace, kProof };  // A proof may be a place that has unused values.

  // What one round of a search leaves out, and what it finds that to have cost.
  struct Round {
    uint64_t far_detour = 0;
    size_t few_members = 0;  // An object with more is tried in one order.
    bool lacked_detour = false;
    bool lacked_room = false;
    bool skipped_order = false;
  };

  template <class Visit>
  void walk(const Trie& trie, TrieIndex root, const Cursor& from, Visit visit);
  Verdict judge(const Cursor& cursor, uint32_t most_tokens);
  void forbid_below(const Trie& trie, TrieIndex root, const Cursor& cursor, uint32_t room, Mask mask);
  Next forbid_at(const Trie& trie, TrieIndex node, const Cursor* cursor, uint32_t room, Mask mask);
  // Below the node, for the tokens with no quote or backslash. False unless a value is known to be unused.
  bool forbid_scarce(TrieIndex root, const Cursor& cursor, uint32_t room, Mask mask);
  bool reads_by_guard(Dfa::State state, uint8_t byte);
  Dfa::State read_only(Dfa::State state, uint8_t byte, bool by_guards);
  std::optional<Cursor> search(const Cursor& start, uint32_t most_tokens, Goal goal);
  std::optional<Cursor> search_once(const Cursor& start, uint32_t most_tokens, Goal goal, Round& round);

  const Program& program_;
  const TokenTrie& vocabulary_;
  Completions& completions_;
  Dfa dfa_;
  UnusedValues unused_;
  Words completion_bytes_;  // [state]
};

}  // namespace tokendex
