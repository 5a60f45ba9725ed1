// The states that one walk of the trie meets, determinised as it meets them.
// For  [a-z]*0  and the tokens  ab  ba  b0 , a walk makes two states: the loop, and the end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "parse/stepper.hpp"
#include "vocabulary/trie.hpp"

namespace tokendex {

class Dfa {
 public:
  using State = uint32_t;
  static constexpr State kDead = 0;

  // A state, and the ticks that the outermost frame's tally has shed on the way to it.
  struct Place {
    State state = kDead;
    uint32_t ticks = 0;
  };

  explicit Dfa(const Program& program);

  // The threads are in normal form.
  State add(Threads threads);
  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(states_.size() + 1); }
  // Valid until the next state is added. A long walk empties those that it has passed, but for the first.
  const Stack& operator[](State state) const { return states_[state - 1].stack; }

  // Valid until the next call of any other function.
  const Moves& moves(State state);
  // For a caller that steps by itself. All states stay.
  void keep_small() {
    if (bytes_ > kMostBytes) forget_moves();
  }

  Place next(Place from, uint8_t byte) {
    uint32_t entry = table_[size_t{rows_[from.state]} << 8 | byte];
    if (entry == kUnknown) entry = work_out(from.state, byte);
    return {entry >> 1, from.ticks + (entry & 1)};
  }

  // Calls `visit(node, place)` for each node below `root` whose bytes can be read from `from`. If that gives
  // false, it leaves out what is below the node.
  template <class Visit>
  void walk(const Trie& trie, TrieIndex root, Place from, Visit visit);

  [[nodiscard]] uint64_t most_completion_bytes() const { return most_completion_bytes_; }

  // Counts trie nodes that are visited, and charges for them.
  void spend(uint64_t nodes);
  [[nodiscard]] uint64_t work() const { return work_ + kNodesPerThread * stepper_.spent(); }

 private:
  static constexpr uint32_t kUnknown = UINT32_MAX;
  static constexpr size_t kMostBytes = size_t{32} << 20;
  static constexpr uint64_t kNodesPerThread = 4;  // What a thread costs, in nodes of the trie.

  struct Known {
    Stack stack;
    Moves moves;
  };
  struct Pending {
    TrieIndex node = Trie::kRoot;
    Place place;
  };

  void forget_moves();
  void forget_all_but(std::span<const Pending> kept);
  uint32_t work_out(State state, uint8_t byte);

  const Program& program_;
  Stepper stepper_;
  std::vector<Known> states_;
  HashTable<State> ids_;
  Words rows_;   // [state] -> its row of the table. Row 0 is all unknown, and serves those not yet expanded.
  Words table_;  // [row, byte] -> a state, and in the lowest bit a tick
  std::vector<Pending> parents_;
  std::vector<Pending> level_;
  uint64_t work_ = 0;
  uint64_t most_completion_bytes_ = 0;
  size_t bytes_ = 0;  // Of the rows and moves since it last forgot.
};

// A level at a time, in the trie's own order. The loop that reads bytes has no branch on what they lead to.
template <class Visit>
void Dfa::walk(const Trie& trie, TrieIndex root, Place from, Visit visit) {
  constexpr size_t kMostChildren = 256;
  if (!trie.has_children(root)) return;
  level_.resize(std::max(level_.size(), size_t{1}));
  level_[0] = {root, from};
  for (size_t count = 1; count > 0;) {
    level_.swap(parents_);
    const std::span parents = std::span(parents_).first(std::exchange(count, 0));
    spend(parents.size());
    bool has_forgotten = false;
    for (const auto& [parent, before] : parents) {
      if (bytes_ > kMostBytes) {
        forget_moves();
        has_forgotten = true;
      }
      if (level_.size() < count + kMostChildren) level_.resize(2 * count + kMostChildren);
      for (const TrieIndex node : trie.children(parent)) {
        const Place place = next(before, trie.byte(node));
        level_[count] = {node, place};
        count += size_t{place.state != kDead};
      }
    }
    for (const Pending each : std::span(level_).first(std::exchange(count, 0))) {
      level_[count] = each;
      count += size_t{visit(each.node, each.place)};
    }
    if (has_forgotten) forget_all_but(std::span(level_).first(count));
  }
}

}  // namespace tokendex
