// Moves threads over bytes and special tokens. It remembers nothing, so it takes no lock.
//
// The start of  ab|[ac]d  expands to two moves. Both read  a , which leaves two threads: before  b , and
// before  d . Only the second reads  d .
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "parse/stack.hpp"
#include "program/program.hpp"

namespace tokendex {

// What a state can read next, and the thread that follows.
struct Move {
  EdgeKind kind = EdgeKind::kRead;
  uint32_t label = 0;
  Thread after;
};
using Moves = std::vector<Move>;

class Stepper {
 public:
  // A state may have so many threads, and one more for each edge of its program.
  static constexpr uint32_t kMostThreads = 1U << 16;

  explicit Stepper(const Program& program) : program_(program) {}

  // Counts threads that are handled or kept, and charges for them.
  void spend(size_t threads);
  [[nodiscard]] uint64_t spent() const { return spent_; }

  // Follows every skip, call and return. Throws LimitError if that makes too many threads.
  Moves expand(std::span<const Thread> threads);

  // These give threads in normal form, and none where the text cannot go on.
  Threads read(const Moves& moves, uint8_t byte);
  Threads take(const Moves& moves, TokenId token);  // By the edges that take a token whole.
  Threads advance(Threads threads, ByteSpan bytes);
  // Whether the moves have this EOS, or with kNever any, and the match ends with it.
  [[nodiscard]] bool ends_with(const Moves& moves, TokenId eos = kNever) const;
  // Leaves the frames that are over, and takes the members and enters the calls that are the only way on. The
  // innermost frame is then the one whose partial mask other states share.
  Threads settle(Threads threads);

 private:
  void visit(const Thread& thread);
  void follow_edges(const Thread& thread, Moves& moves);
  void take_members(Threads& threads);
  void unite_callers(Threads& threads);
  // One thread for each rule in `calls_`, with all its callers below it.
  Threads enter_calls();

  const Program& program_;
  uint64_t spent_ = 0;
  Threads visited_;
  HashSet visited_hashes_;
  std::vector<std::pair<uint32_t, Thread>> calls_;
};

Stack start_of(const Program& program);

inline constexpr int kMostEagerCalls = 8;

// The frame's only way on, if that is a call or a take.
inline const Edge* only_edge(const Program& program, const Frame& frame) {
  if (frame.spelling != kSpelt || program.nodes[frame.node].accepts()) return nullptr;
  const std::span edges = program.edges_of(frame.node);
  if (edges.size() != 1 || edges[0].ticks()) return nullptr;
  return edges[0].kind() == EdgeKind::kCall || edges[0].kind() == EdgeKind::kTake ? edges.data() : nullptr;
}

// What lies below a call. One that ends its caller takes the caller's place, so right recursion does not grow
// the stack.
StackPtr stack_below(const Program& program, Thread caller);

// That of the heaviest guard by which one of the moves reads the byte, or 0.
uint32_t guard_weight(const Program& program, std::span<const Move> moves, uint8_t byte);

// The last byte from `byte` on that all the moves treat as they treat it.
uint8_t last_alike(const Program& program, const Moves& moves, uint8_t byte);

// Calls `visit(token)` for each special token of the moves that is no EOS, and for the first token of each
// range. It may repeat one.
template <class Visit>
void for_each_whole_token(const Program& program, const Moves& moves, Visit visit) {
  for (const Move& move : moves) {
    if (move.kind == EdgeKind::kSpecial) visit(move.label);
    if (move.kind == EdgeKind::kTokens) visit(program.token_ranges[move.label].first);
  }
}

}  // namespace tokendex
