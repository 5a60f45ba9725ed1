// Which strings or integers a program still has for a place, beside those that a checker has seen there.
//
// The answer for each beginning is kept on its node of the checker's trie. A new value replaces only the
// nodes on its own path, so a step works out a few, however many values came before. With the items "ab",
// "ac" and "x", and the first two seen, one is unused, and the beginning  a  is used up.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "parse/lazy_dfa.hpp"
#include "unique/checker.hpp"

namespace tokendex {

struct Unused {
  Hash key;            // Of the frames that read the value.
  uint32_t count = 0;  // At least so many values begin so.
  // With a count of 0, whether there may still be a way on: by a repeat that is allowed, or one beyond these
  // frames.
  bool is_open = false;
  uint64_t bytes = 0;  // So many finish the frames by way of any that was counted, here or further down.
  // Each byte of a string after which the count is 0, at once or later. Escapes are left out.
  std::vector<std::pair<uint8_t, std::shared_ptr<const Unused>>> scarce{};

  // The tokens that lead from a node of the vocabulary's trie to a beginning that is used up.
  struct Forbidden {
    TrieIndex node;
    Words tokens;
  };
  mutable std::shared_ptr<const Forbidden> forbidden{};  // `lock_tables` guards it.

  [[nodiscard]] bool is_used_up() const { return count == 0 && !is_open; }
};

// It serves one task.
class UnusedValues {
 public:
  struct Found {
    std::shared_ptr<const Unused> unused;
    uint32_t recent;  // So many of the counted ones may have been used since.
    uint64_t bytes_below;

    // Whether a new value finishes a match within so many bytes.
    [[nodiscard]] bool fits(uint32_t most) const {
      return unused->count > recent && (most >= kFar || unused->bytes + bytes_below <= most);
    }
  };

  UnusedValues(const Program& program, Dfa& dfa) : program_(program), dfa_(dfa) {}

  // Nothing if the checker has no rivals, or the task has worked out very many nodes.
  std::optional<Found> at(Dfa::State state, const UniquenessChecker& checker);

 private:
  class Search;

  // The frames of a state that read the rest of a scalar, cut off from those below, which change with each
  // item.
  struct Top {
    Dfa::State state = Dfa::kDead;
    uint64_t bytes_below = 0;
    bool ends_scalar = true;  // Whether it is known to be over when they return.
    bool bars_repeat = true;  // Whether only a guard can then lead on.
  };

  Threads cut(const Stack& stack, uint32_t depth, uint32_t& visits, Top& top) const;

  const Program& program_;
  Dfa& dfa_;
  std::vector<Top> tops_;  // [state]
  uint32_t new_nodes_ = 0;
};

}  // namespace tokendex
