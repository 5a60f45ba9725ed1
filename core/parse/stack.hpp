// Where a text stands in a program: a set of threads, whose stacks are shared as a graph.
//
// With  s ::= "(" s ")" | "x" , the text  ((  leaves one thread, at the start of  s . Below it are two frames
// that each wait for  ) , so its depth is 2, and the 3 bytes of  x))  complete it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/hash.hpp"
#include "program/program.hpp"

namespace tokendex {

class Stack;
using StackPtr = std::shared_ptr<const Stack>;

struct Thread {
  Frame frame;
  StackPtr below;  // The threads that go on when the frame returns. With none, to return is to match.
};
using Threads = std::vector<Thread>;

// Immutable. The same type is a whole state, and what waits below a frame.
class Stack {
 public:
  // The threads are in normal form. With none, it is no state.
  Stack(const Program& program, Threads threads);
  Stack(const Stack&) = default;
  Stack(Stack&&) = default;
  Stack& operator=(const Stack&) = default;
  Stack& operator=(Stack&&) = default;
  ~Stack();

  [[nodiscard]] const Threads& threads() const { return threads_; }
  [[nodiscard]] Hash hash() const { return hash_; }
  [[nodiscard]] bool accepts() const { return accepts_; }
  // So many bytes are enough to finish a match.
  [[nodiscard]] uint64_t completion_bytes() const { return completion_bytes_; }
  [[nodiscard]] uint32_t depth() const { return depth_; }

 private:
  Threads threads_;
  Hash hash_;
  uint64_t completion_bytes_ = UINT64_MAX;
  uint32_t depth_ = 0;
  bool accepts_ = false;
};

inline Hash hash_below(const Thread& thread) { return thread.below ? thread.below->hash() : Hash{}; }

inline Hash with_frame(Hash hash, const Frame& frame) {
  hash = hash.with(frame.node, frame.spelling).with(frame.counts.least, frame.counts.most);
  return frame.taken ? hash.with(frame.taken->hash()) : hash;
}

inline bool accepts(const Program& program, const Thread& thread) {
  return program.can_return(thread.frame) && (!thread.below || thread.below->accepts());
}

Hash hash_of(std::span<const Thread> threads);
uint64_t completion_bytes(const Program& program, const Thread& thread);

// Sorts the threads, and unites those that differ only in counts that overlap or touch, or only in which
// members the value of one key matched.
void normalise(const Program& program, Threads& threads);

}  // namespace tokendex
