#include "parse/stepper.hpp"

#include <algorithm>
#include <string>

#include "base/errors.hpp"
#include "base/work_limit.hpp"
#include "parse/one_pass.hpp"

namespace tokendex {
namespace {

constexpr size_t kFewThreads = 12;

Hash thread_hash(const Thread& thread) { return with_frame(hash_below(thread), thread.frame); }

void leave_finished(const Program& program, Threads& threads) {
  for (size_t i = 0, count = threads.size(); i < count; ++i) {
    if (!threads[i].below || !program.must_return(threads[i].frame)) continue;
    const StackPtr below = std::move(threads[i].below);
    threads[i] = below->threads()[0];
    threads.insert(threads.end(), below->threads().begin() + 1, below->threads().end());
    if (threads.size() > count + Stepper::kMostThreads) return;  // The next `expand` meets the rest.
  }
}

StackPtr stack_of_callers(const Program& program, Threads callers) {
  leave_finished(program, callers);
  normalise(program, callers);
  return std::make_shared<const Stack>(program, std::move(callers));
}

}  // namespace

StackPtr stack_below(const Program& program, Thread caller) {
  if (program.must_return(caller.frame) && !caller.frame.counts.is_tally()) return std::move(caller.below);
  Threads callers;
  callers.push_back(std::move(caller));
  return stack_of_callers(program, std::move(callers));
}

void Stepper::spend(size_t threads) {
  spent_ += threads;
  charge(threads);
}

void Stepper::visit(const Thread& thread) {
  if (visited_.size() < kFewThreads) {
    const auto is_same = [&](const Thread& other) {
      return other.frame == thread.frame && hash_below(other) == hash_below(thread);
    };
    if (std::ranges::none_of(visited_, is_same)) visited_.push_back(thread);
    return;
  }
  if (visited_hashes_.size() == 0) {
    for (const Thread& other : visited_) visited_hashes_.insert(thread_hash(other));
  }
  if (visited_hashes_.insert(thread_hash(thread))) visited_.push_back(thread);
}

void Stepper::follow_edges(const Thread& thread, Moves& moves) {
  const std::span edges = program_.edges_of(thread.frame.node);
  charge(edges.size() / 4);
  for (const Edge& edge : edges) {
    Counts counts;
    if (!program_.count(thread.frame, edge, counts)) continue;
    Thread after{{edge.target, kSpelt, counts, thread.frame.taken}, thread.below};
    if (edge.kind() == EdgeKind::kSkip) {
      visit(after);
    } else if (edge.kind() == EdgeKind::kTake) {
      if (program_.take(after.frame, edge.label())) visit(after);
    } else if (edge.kind() == EdgeKind::kCall) {
      calls_.emplace_back(edge.label(), std::move(after));
    } else {
      moves.push_back({edge.kind(), edge.label(), std::move(after)});
    }
  }
}

Moves Stepper::expand(std::span<const Thread> threads) {
  Moves moves;
  moves.reserve(8);
  visited_.clear();
  visited_hashes_.clear();
  calls_.clear();
  for (const Thread& thread : threads) visit(thread);
  // A rule that was called here has read nothing yet, so it may not return.
  bool may_return = true;
  for (size_t next = 0; next < visited_.size();) {
    const Thread thread = visited_[next++];
    if (thread.frame.spelling != kSpelt) {
      moves.push_back({EdgeKind::kRead, thread.frame.spelling, thread});
    } else {
      follow_edges(thread, moves);
    }
    if (may_return && thread.below && program_.can_return(thread.frame)) {
      charge(thread.below->threads().size() / 2);
      for (const Thread& caller : thread.below->threads()) visit(caller);
    }
    if (std::max({visited_.size(), moves.size(), calls_.size()}) > kMostThreads + program_.edges.size()) {
      const std::string ways = std::to_string(kMostThreads);
      throw LimitError({"", "The text so far can be read in more than " + ways + " ways at once",
                        "Make the grammar less ambiguous", ""});
    }
    if (next == visited_.size() && !calls_.empty()) {
      may_return = false;
      for (const Thread& callee : enter_calls()) visit(callee);
    }
  }
  spend(std::max(visited_.size(), moves.size()));
  return moves;
}

Threads Stepper::enter_calls() {
  Threads callees;
  if (calls_.size() > 1) std::ranges::sort(calls_, {}, &std::pair<uint32_t, Thread>::first);
  Threads callers;
  for (size_t i = 0; i < calls_.size(); ++i) {
    callers.push_back(std::move(calls_[i].second));
    if (i + 1 < calls_.size() && calls_[i + 1].first == calls_[i].first) continue;
    const Call& call = program_.calls[calls_[i].first];
    StackPtr below = callers.size() == 1 ? stack_below(program_, std::move(callers[0]))
                                         : stack_of_callers(program_, callers);
    callers.clear();
    callees.push_back({{call.start, kSpelt, call.counts}, std::move(below)});
  }
  calls_.clear();
  return callees;
}

void Stepper::take_members(Threads& threads) {
  for (Thread& thread : threads) {
    const Edge* edge = only_edge(program_, thread.frame);
    if (edge != nullptr && edge->kind() == EdgeKind::kTake && program_.take(thread.frame, edge->label())) {
      spend(program_.diagram_of(thread.frame.node).arcs.size() / 16);
    }
  }
}

Threads Stepper::settle(Threads threads) {
  leave_finished(program_, threads);
  if (!program_.diagrams.empty()) take_members(threads);
  calls_.clear();
  for (int round = 0; round < kMostEagerCalls; ++round) {
    std::erase_if(threads, [&](const Thread& thread) {
      const Edge* call = only_edge(program_, thread.frame);
      if (call == nullptr || call->kind() != EdgeKind::kCall) return false;
      calls_.emplace_back(call->label(), thread).second.frame.node = call->target;
      return true;
    });
    if (calls_.empty()) break;
    for (Thread& callee : enter_calls()) threads.push_back(std::move(callee));
  }
  normalise(program_, threads);
  if (threads.size() > 1) unite_callers(threads);
  return threads;
}

// Threads at the same frame become one, over all their callers. So a state does not grow with the number of
// places at which its rules may have begun.
void Stepper::unite_callers(Threads& threads) {
  const auto are_alike = [](const Thread& first, const Thread& second) {
    return first.frame == second.frame && first.below && second.below;
  };
  const auto is_at_same_place = [](const Thread& first, const Thread& second) {
    return first.frame.node == second.frame.node && first.below != second.below;
  };
  if (std::ranges::adjacent_find(threads, is_at_same_place) == threads.end()) return;
  std::ranges::sort(threads, {}, [](const Thread& each) { return std::pair(each.frame.key(), !each.below); });
  Threads united;
  for (size_t first = 0, stop = 1; first < threads.size(); first = stop++) {
    while (stop < threads.size() && are_alike(threads[first], threads[stop])) ++stop;
    united.push_back(threads[first]);
    if (stop == first + 1) continue;
    Threads callers;
    for (size_t i = first; i < stop; ++i) {
      callers.insert(callers.end(), threads[i].below->threads().begin(), threads[i].below->threads().end());
    }
    spend(callers.size() / 4);
    normalise(program_, callers);
    united.back().below = std::make_shared<const Stack>(program_, std::move(callers));
  }
  normalise(program_, united);
  threads = std::move(united);
}

Threads Stepper::read(const Moves& moves, uint8_t byte) {
  Threads threads;
  for (const Move& move : moves) {
    const SpellingId rest = move.kind == EdgeKind::kRead ? program_.spellings.next(move.label, byte) : kNever;
    if (rest == kNever) continue;
    threads.push_back(move.after);
    threads.back().frame.spelling = rest;
  }
  spend(moves.size() / 16 + threads.size() / 4);
  charge(1 + moves.size() / 8);
  return settle(std::move(threads));
}

Threads Stepper::take(const Moves& moves, TokenId token) {
  charge(1 + moves.size() / 16);
  Threads threads;
  for (const Move& move : moves) {
    const bool is_range = move.kind == EdgeKind::kTokens;
    if (is_range ? program_.token_ranges[move.label].holds(token)
                 : move.kind != EdgeKind::kRead && move.label == token) {
      threads.push_back(move.after);
    }
  }
  return settle(std::move(threads));
}

bool Stepper::ends_with(const Moves& moves, TokenId eos) const {
  return std::ranges::any_of(moves, [&](const Move& move) {
    return move.kind == EdgeKind::kEos && (eos == kNever || move.label == eos) &&
           accepts(program_, move.after);
  });
}

Threads Stepper::advance(Threads threads, ByteSpan bytes) {
  charge(bytes.size() / 64 * 8);  // For the one-pass step, over more than a token.
  while (!bytes.empty() && !threads.empty()) {
    if (advance_one_pass(program_, threads, bytes) == Settled::kNo) {
      threads = settle(std::move(threads));
      spend(threads.size());
    } else if (!bytes.empty()) {
      threads = read(expand(threads), bytes[0]);
      bytes = bytes.subspan(1);
    }
  }
  return threads;
}

Stack start_of(const Program& program) {
  return {program, Stepper(program).settle({{{program.start, kSpelt, {}}, nullptr}})};
}

uint32_t guard_weight(const Program& program, std::span<const Move> moves, uint8_t byte) {
  charge(moves.size() / 8);
  uint32_t weight = 0;
  for (const Move& move : moves) {
    if (move.kind != EdgeKind::kRead) continue;
    program.spellings.for_each_range(move.label, [&](const ByteRange& range) {
      if (range.first == byte) weight = std::max<uint32_t>(weight, range.weight);
    });
  }
  return weight;
}

uint8_t last_alike(const Program& program, const Moves& moves, uint8_t byte) {
  charge(moves.size() / 4);
  uint8_t last = UINT8_MAX;
  for (const Move& move : moves) {
    if (move.kind != EdgeKind::kRead) continue;
    program.spellings.for_each_range(move.label, [&](const ByteRange& range) {
      if (range.last >= byte)
        last = std::min<uint8_t>(last, range.first > byte ? range.first - 1 : range.last);
    });
  }
  return last;
}

}  // namespace tokendex
