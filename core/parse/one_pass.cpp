#include "parse/one_pass.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/work_limit.hpp"
#include "parse/stepper.hpp"

namespace tokendex {
namespace {

constexpr size_t kMostDetours = 16;  // Skips, calls and returns.
constexpr size_t kMostWays = 3;
constexpr size_t kMostArcs = 256;  // Of a diagram. With more, to take a member is no quick step.

// A frame that waits for a call that the search has made. It becomes a stack only if the callee reads.
struct Caller {
  const Frame& frame;
  const Caller* outer;
};

// NOLINTBEGIN(misc-no-recursion): kMostDetours bounds it.
class FewWays {
 public:
  FewWays(const Program& program, uint8_t byte) : program_(program), byte_(byte) {}

  // False once the ways are known to be many, or hard to find.
  bool search_threads(const Threads& threads) {
    return std::ranges::all_of(threads, [&](const Thread& thread) {
      if (!search(thread.frame, nullptr, thread.below)) return false;
      if (!thread.below || !program_.can_return(thread.frame)) return true;
      const Threads& callers = thread.below->threads();
      detours_ += callers.size();
      return detours_ <= kMostDetours && search_threads(callers);
    });
  }

  void move_to(Threads& threads) {
    threads.resize(count_);
    std::ranges::move(std::span(ways_).first(count_), threads.begin());
  }

 private:
  // It leaves returns out: a node accepts if one that it skips to does, and a call reads before it returns.
  bool search(const Frame& frame, const Caller* caller, const StackPtr& below) {
    if (frame.spelling != kSpelt) {
      Frame after = frame;
      after.spelling = program_.spellings.next(frame.spelling, byte_);
      return after.spelling == kNever || found(after, caller, below);
    }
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
    if (count_ == kMostWays || (caller != nullptr && std::exchange(has_called_, true))) return false;
    ways_[count_++] = {std::move(frame), caller != nullptr ? stack_of(*caller, below) : below};
    return true;
  }

  [[nodiscard]] StackPtr stack_of(const Caller& caller, const StackPtr& below) const {
    return stack_below(program_,
                       {caller.frame, caller.outer != nullptr ? stack_of(*caller.outer, below) : below});
  }

  const Program& program_;
  uint8_t byte_;
  bool has_called_ = false;
  size_t detours_ = 0;
  size_t count_ = 0;
  std::array<Thread, kMostWays> ways_;
};
// NOLINTEND(misc-no-recursion)

// Most bytes, those of keys and strings, are read at a node that can only read. False changes nothing.
bool read_at_once(const Program& program, Frame& frame, uint8_t byte) {
  if (frame.spelling != kSpelt) {
    const SpellingId rest = program.spellings.next(frame.spelling, byte);
    if (rest != kNever) frame.spelling = rest;
    return rest != kNever;
  }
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
bool read_by_search(const Program& program, Threads& threads, uint8_t byte) {
  FewWays ways(program, byte);
  if (threads.size() > kMostWays || !ways.search_threads(threads)) return false;
  ways.move_to(threads);
  return true;
}

bool is_at_rest(const Program& program, const Frame& frame) {
  const std::span edges = program.edges_of(frame.node);
  return !edges.empty() && edges[0].kind() == EdgeKind::kRead;
}

// Threads at different nodes have nothing to unite.
bool settle_several(const Program& program, Threads& threads) {
  const auto node_of = [](const Thread& thread) { return thread.frame.node; };
  if (!std::ranges::is_sorted(threads, {}, node_of)) std::ranges::sort(threads, {}, node_of);
  return std::ranges::adjacent_find(threads, {}, node_of) == threads.end() &&
         std::ranges::all_of(threads,
                             [&](const Thread& thread) { return is_at_rest(program, thread.frame); });
}

bool settle_one_pass(const Program& program, Thread& thread) {
  if (is_at_rest(program, thread.frame)) return true;
  if (thread.below && program.must_return(thread.frame)) {
    if (thread.below->threads().size() > 1) return false;
    thread = Thread(thread.below->threads()[0]);
  }
  if (const Edge* edge = only_edge(program, thread.frame);
      edge != nullptr && edge->kind() == EdgeKind::kTake) {
    if (program.diagram_of(thread.frame.node).arcs.size() > kMostArcs ||
        !program.take(thread.frame, edge->label()))
      return false;
  }
  for (int round = 0; round < kMostEagerCalls; ++round) {
    const Edge* edge = only_edge(program, thread.frame);
    if (edge == nullptr || edge->kind() != EdgeKind::kCall) return true;
    thread.frame.node = edge->target;
    const Call& call = program.calls[edge->label()];
    StackPtr below = stack_below(program, std::move(thread));
    thread = {{call.start, kSpelt, call.counts}, std::move(below)};
  }
  return true;
}

}  // namespace

Settled advance_one_pass(const Program& program, Threads& threads, ByteSpan& bytes) {
  while (!bytes.empty() && !threads.empty()) {
    const bool is_read = threads.size() == 1 && read_at_once(program, threads[0].frame, bytes[0]);
    if (!is_read && !read_by_search(program, threads, bytes[0])) break;
    bytes = bytes.subspan(1);
    if (!(threads.size() == 1 ? settle_one_pass(program, threads[0]) : settle_several(program, threads)))
      return Settled::kNo;
  }
  return Settled::kYes;
}

}  // namespace tokendex
