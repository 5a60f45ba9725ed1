// States as integers, which mean the same in every copy of an index.
//
// 1 is the state after the EOS, and 2 the start. A state that is just a node of the outermost rule is
// numbered from there, as a version 1 index numbers its states. Any other gets a hash of its content, and is
// kept. A copy that has not met such a number searches for its state.
// So the states of  abc  are 2, 3, 4 and 5, while each count of  [a-z]{30}  gets a hash.
#pragma once

#include <cstdint>
#include <optional>

#include "base/hash.hpp"
#include "engine/index.hpp"

namespace tokendex {

class StateNumbers {
 public:
  static constexpr int64_t kFinished = 1;
  static constexpr int64_t kInitial = 2;

  explicit StateNumbers(Index& index) : index_(index), program_(index.program()) {}

  int64_t number(const StatePtr& state);
  // Nothing if the number is no state's.
  std::optional<StatePtr> state(int64_t number);

 private:
  [[nodiscard]] bool is_outermost(NodeId node) const;
  [[nodiscard]] uint64_t hints(const State& state) const;
  [[nodiscard]] uint64_t hashed(const State& state, uint64_t attempt) const;
  [[nodiscard]] StatePtr search(uint64_t number) const;

  Index& index_;
  const Program& program_;
  HashTable<StatePtr> states_;
};

}  // namespace tokendex
