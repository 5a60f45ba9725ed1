#include "engine/work_ahead.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/errors.hpp"
#include "base/threads.hpp"
#include "parse/next_states.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kWorkPerThread = 50;
constexpr int kFramesInOutline = 3;  // Few tokens leave more rules than that.
constexpr uint32_t kFewTicks = 13;   // Nearer than this to a bound, the count decides which tokens can leave.

// States with the same outline mostly have the same partial masks.
Hash outline(const Threads& threads) {
  Hash hash;
  for (const Thread& top : threads) {
    const Thread* thread = &top;
    for (int level = 0; level < kFramesInOutline && thread != nullptr; ++level) {
      const auto& [node, spelling, counts, taken] = thread->frame;
      hash =
          hash.with(node, spelling).with(std::min(counts.least, kFewTicks), std::min(counts.most, kFewTicks));
      thread = thread->below ? thread->below->threads().data() : nullptr;
    }
  }
  return hash;
}

}  // namespace

Words work_ahead(Index& index, uint64_t work) {
  begin_long_work();
  const Program& program = index.program();
  GatheredMasks gathered;
  Words mask(index.vocabulary().mask_words());
  std::deque<Stack> pending{index.start()->stack};
  HashSet seen;
  const auto add = [&](Threads threads) {
    if (seen.insert(outline(threads))) pending.emplace_back(program, std::move(threads));
  };
  // With another vocabulary, masks are not made of partial masks.
  for (; index.spells_all() && !pending.empty() && gathered.work < work; pending.pop_front()) {
    const Stack& state = pending.front();
    gathered.work += kWorkPerThread * state.threads().size();
    try {
      if (!is_inside_character(state)) {
        MaskWriter writer(mask);
        index.gatherer().gather(state, writer, &gathered);
        for_each_step(program, state, add);
      }
      for_each_shortcut(program, state, add);
    } catch (const LimitError&) {
      break;  // A generation may never come to this state of an ambiguous grammar.
    }
  }
  return StoredMasks::store(gathered.partials);
}

}  // namespace tokendex
