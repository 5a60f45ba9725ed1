#include "parse/one_pass.hpp"

#include <utility>

#include "base/work_limit.hpp"
#include "parse/stepper.hpp"

namespace tokendex {
namespace {

constexpr int kMostDetours = 16;  // Skips, calls and returns.

// A frame that waits for a call that the search has made. It becomes a stack only if the callee reads.
struct Caller {
  const Frame& frame;
  const Caller* outer;
};

// NOLINTBEGIN(misc-no-recursion): kMostDetours bounds it.
class OnlyWay {
 public:
  OnlyWay(const Program& program, uint8_t byte) : program_(program), byte_(byte) {}

  // False once the way is known not to be the only one, or hard to find.
  bool search_thread(const Thread& thread) {
    if (!search(thread.frame, nullptr, thread.below)) return false;
    if (!thread.below || !program_.can_return(thread.frame)) return true;
    const Threads& callers = thread.below->threads();
    return callers.size() == 1 && ++detours_ <= kMostDetours && search_thread(callers[0]);
  }

  // False if none was found.
  bool move(Thread& thread) {
    if (below_ == nullptr) return false;
    thread.frame = std::move(frame_);
    if (below_ != &thread.below) thread.below = StackPtr(*below_);
    return true;
  }

 private:
  // It leaves returns out: a node accepts if one that it skips to does, and a call reads before it returns.
  bool search(const Frame& frame, const Caller* caller, const StackPtr& below) {
    const std::span edges = program_.edges_of(frame.node);
    charge(edges.size() / 16);
    for (const Edge& edge : edges) {
      const EdgeKind kind = edge.kind();
      const SpellingId rest = kind == EdgeKind::kRead ? program_.spellings.next(edge.label(), byte_) : kSpelt;
      Counts counts;
      if (rest == kNever || edge.takes_token() || !program_.count(frame, edge, counts)) continue;
      Frame after{edge.target, rest, counts, frame.taken};
      if (kind == EdgeKind::kRead ? !found(after, caller, below) : !detour(edge, after, caller, below))
        return false;
    }
    return true;
  }

  bool detour(const Edge& edge, const Frame& after, const Caller* caller, const StackPtr& below) {
    if (edge.kind() == EdgeKind::kTake || ++detours_ > kMostDetours) return false;
    if (edge.kind() == EdgeKind::kSkip) return search(after, caller, below);
    const Call& call = program_.calls[edge.label()];
    const Caller inner{after, caller};
    return search({call.start, kSpelt, call.counts}, &inner, below);
  }

  bool found(Frame& frame, const Caller* caller, const StackPtr& below) {
    if (below_ != nullptr) return false;
    frame_ = std::move(frame);
    if (caller != nullptr) made_ = stack_of(*caller, below);
    below_ = caller != nullptr ? &made_ : &below;
    return true;
  }

  [[nodiscard]] StackPtr stack_of(const Caller& caller, const StackPtr& below) const {
    return stack_below(program_,
                       {caller.frame, caller.outer != nullptr ? stack_of(*caller.outer, below) : below});
  }

  const Program& program_;
  uint8_t byte_;
  int detours_ = 0;
  Frame frame_;
  const StackPtr* below_ = nullptr;
  StackPtr made_;
};
// NOLINTEND(misc-no-recursion)

// Most bytes, those of keys and strings, are read at a node that can only read.
bool read_at_once(const Program& program, Frame& frame, uint8_t byte) {
  const std::span edges = program.edges_of(frame.node);
  if (program.nodes[frame.node].accepts()) return false;
  charge(edges.size() / 16);
  const Edge* found = nullptr;
  SpellingId rest = kNever;
  for (const Edge& edge : edges) {
    if (edge.kind() != EdgeKind::kRead) return false;
    const SpellingId next = program.spellings.next(edge.label(), byte);
    if (next == kNever) continue;
    if (std::exchange(found, &edge) != nullptr) return false;
    rest = next;
  }
  Counts counts;
  if (found == nullptr || !program.count(frame, *found, counts)) return false;
  frame.node = found->target;
  frame.spelling = rest;
  frame.counts = counts;
  return true;
}

// False changes nothing.
bool read_one_pass(const Program& program, Thread& thread, uint8_t byte) {
  if (thread.frame.spelling != kSpelt) {
    const SpellingId rest = program.spellings.next(thread.frame.spelling, byte);
    if (rest != kNever) thread.frame.spelling = rest;
    return rest != kNever;
  }
  if (read_at_once(program, thread.frame, byte)) return true;
  OnlyWay way(program, byte);
  return way.search_thread(thread) && way.move(thread);
}

bool settle_one_pass(const Program& program, Thread& thread) {
  if (thread.below && program.must_return(thread.frame)) {
    if (thread.below->threads().size() > 1) return false;
    thread = Thread(thread.below->threads()[0]);
  }
  for (int round = 0; round < kMostEagerCalls; ++round) {
    const Edge* edge = only_edge(program, thread.frame);
    if (edge == nullptr || edge->kind() != EdgeKind::kCall) return edge == nullptr || round > 0;
    thread.frame.node = edge->target;
    const Call& call = program.calls[edge->label()];
    StackPtr below = stack_below(program, std::move(thread));
    thread = {{call.start, kSpelt, call.counts}, std::move(below)};
  }
  return true;
}

}  // namespace

Settled advance_one_pass(const Program& program, Threads& threads, ByteSpan& bytes) {
  if (threads.size() != 1) return Settled::kYes;
  Thread& thread = threads[0];
  while (!bytes.empty() && read_one_pass(program, thread, bytes[0])) {
    bytes = bytes.subspan(1);
    const std::span edges = program.edges_of(thread.frame.node);
    if ((edges.empty() || edges[0].kind() != EdgeKind::kRead) && !settle_one_pass(program, thread))
      return Settled::kNo;
  }
  return Settled::kYes;
}

}  // namespace tokendex
