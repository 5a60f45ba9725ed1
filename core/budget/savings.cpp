// A bound on a shortest completion's tokens, for a budget with fewer tokens left than the completion has
// bytes.
//
// The completion is the first of the shortest texts, so it is that of each frame in turn. Parts of it that
// the next token cannot reach are the same after any token, and what they save against their bytes is known.
// With a token of 64 spaces,  .{2000}  saves 63 for each 64 ticks that are due, so it needs far fewer than
// 1,000.
#include <algorithm>
#include <numeric>
#include <vector>

#include "base/work_limit.hpp"
#include "budget/shortest_completion.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kStretchBytes = 64;
constexpr uint64_t kMostStretches = 128;  // That are tokenised for one rule.
constexpr uint32_t kMostVisits = 48;      // Of threads, for one bound.

uint32_t ticks_of_stretch(const Rule& rule) { return (kStretchBytes + rule.stride - 1) / rule.stride; }

bool only_reads_exactly(const Program& program, NodeId node) {
  return std::ranges::all_of(program.edges_of(node), [&](const Edge& edge) {
    return edge.kind() == EdgeKind::kRead &&
           (!edge.ticks() || program.spellings.shortest(edge.label()) == program.rule_of(node).stride);
  });
}

}  // namespace

bool Completions::has_ample_room(const Stack& state, uint64_t bytes, uint32_t reach, uint32_t most_tokens) {
  if (!spells_all_ || bytes > kLongestText) return false;
  if (!has_exact_bytes_) {  // Other threads might then catch up.
    const Threads& threads = state.threads();
    return threads.size() == 1 && bytes <= most_tokens + saving_of_ticks(threads[0].frame, reach);
  }
  uint32_t visits = 0;
  return bytes <= most_tokens + saving(state, bytes + reach, reach, visits);
}

// The least over the threads with at most so many completion bytes. No other can become the nearest.
// NOLINTNEXTLINE(misc-no-recursion): kMostVisits bounds it.
uint64_t Completions::saving(const Stack& state, uint64_t most_bytes, uint64_t reach, uint32_t& visits) {
  uint64_t least = kLongestText;
  for (const Thread& thread : state.threads()) {
    if (++visits > kMostVisits) return 0;
    if (completion_bytes(program_, thread) > most_bytes) continue;
    const uint64_t own = program_.completion_bytes(thread.frame);
    uint64_t saved = saving_of_ticks(thread.frame, reach);
    if (thread.below && own < reach) {
      saved += saving(*thread.below, most_bytes - own, reach - own, visits);
    } else if (thread.below) {
      const uint64_t bytes = thread.below->completion_bytes();
      saved += bytes - std::min<uint64_t>(bytes, text_tokens(*thread.below));
    }
    least = std::min(least, saved);
  }
  return least;
}

uint64_t Completions::saving_of_ticks(const Frame& frame, uint64_t reach) {
  const Rule& rule = program_.rule_of(frame.node);
  if (rule.stride == 0 || rule.is_unordered()) return 0;
  const uint64_t reached = (reach + rule.stride - 1) / rule.stride;
  if (frame.counts.due() < reached + ticks_of_stretch(rule)) return 0;
  const RuleId id = program_.nodes[frame.node].rule();
  std::shared_ptr stretch = stretches_.find(hash_of(id));
  if (!stretch) {
    stretch = std::make_shared<const Stretch>(measure_stretch(id));
    stretches_.insert(hash_of(id), stretch, sizeof(Stretch));
  }
  const uint64_t ticks = frame.counts.due() - reached;
  return (ticks - std::min<uint64_t>(ticks, stretch->last_ticks)) / ticks_of_stretch(rule) * stretch->saving;
}

// Where the rows of lengths are periodic, the text depends only on the node and the phase. It tries each.
Completions::Stretch Completions::measure_stretch(RuleId id) const {
  const Rule& rule = program_.rules[id];
  charge(program_.node_count() / 16);
  std::vector<NodeId> nodes;
  Stretch stretch;
  uint64_t period = 1;
  for (NodeId node = 0; node < program_.node_count(); ++node) {
    if (program_.nodes[node].rule() != id) continue;
    if (!has_exact_bytes_ && !only_reads_exactly(program_, node)) return {};
    const WordSpan row = program_.lengths[program_.nodes[node].lengths].row();
    nodes.push_back(node);
    stretch.last_ticks = std::max(stretch.last_ticks, row[0]);
    period = std::lcm(period, row.size() - 1 - row[0]);
    if (period * nodes.size() > kMostStretches) return {};
  }
  const uint32_t bytes = ticks_of_stretch(rule) * rule.stride;
  stretch.saving = bytes;
  for (const NodeId node : nodes) {
    for (uint32_t phase = 0; phase < period; ++phase) {
      const Counts counts{stretch.last_ticks + ticks_of_stretch(rule) + phase, kUnbounded};
      if (!program_.lengths[program_.nodes[node].lengths].fit(counts)) continue;
      const uint32_t tokens = first_tokens({program_, {{{node, kSpelt, counts}, nullptr}}}, bytes);
      stretch.saving = std::min(stretch.saving, bytes - std::min(bytes, tokens));
    }
  }
  return stretch;
}

}  // namespace tokendex
