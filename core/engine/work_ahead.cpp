#include "engine/work_ahead.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/errors.hpp"
#include "base/threads.hpp"
#include "parse/stepper.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kWorkPerThread = 50;
constexpr int kFewFrames = 3;  // Few tokens leave more rules than that.
constexpr int kManyFrames = 6;
constexpr uint64_t kWorkOnManyFrames = 4;  // As a multiple of that on few.
constexpr uint32_t kFewTicks = 13;  // Nearer than this to a bound, the count decides which tokens can leave.

// Threads with the same outline mostly have the same partial masks.
Hash outline(const Thread& top, int frames) {
  Hash hash;
  const Thread* thread = &top;
  for (int level = 0; level < frames && thread != nullptr; ++level) {
    const Counts counts = thread->frame.counts;
    hash = hash.with(thread->frame.node,
                     std::min(counts.least, kFewTicks) << 8 | std::min(counts.most, kFewTicks));
    thread = thread->below ? thread->below->threads().data() : nullptr;
  }
  return hash;
}

// A state's partial masks are those of its threads, whichever members they have. So it meets each thread
// alone and with any members, and never their many combinations.
class Frontier {
 public:
  Frontier(const Program& program, int frames)
      : program_(program), frames_(frames), stepper_(program), any_(program.diagrams.size()) {}

  void add(Threads threads) {
    for (Thread& thread : threads) {
      if (!seen_.insert(outline(thread, frames_))) continue;
      if (const Rule& rule = program_.rule_of(thread.frame.node); rule.is_unordered()) {
        if (!any_[rule.diagram]) any_[rule.diagram] = Taken::any(program_.diagrams[rule.diagram]);
        thread.frame.taken = any_[rule.diagram];
      }
      pending_.push_back(std::move(thread));
    }
  }

  [[nodiscard]] bool empty() const { return pending_.empty(); }

  // It adds what follows the thread's next character or token, and the end of its rule.
  Thread pop(uint64_t& work) {
    Thread thread = std::move(pending_.front());
    pending_.pop_front();
    Moves moves = stepper_.expand({&thread, 1});
    work += kWorkPerThread + kWorkPerThread * moves.size() / 8;
    for (Move& move : moves) {
      if (move.kind != EdgeKind::kEos) add(stepper_.settle({std::move(move.after)}));
    }
    if (thread.below) add(stepper_.settle(thread.below->threads()));
    return thread;
  }

 private:
  const Program& program_;
  int frames_;  // In an outline.
  Stepper stepper_;
  std::vector<TakenPtr> any_;  // [diagram]
  std::deque<Thread> pending_;
  HashSet seen_;
};

void gather_until(Index& index, int frames, uint64_t work, GatheredMasks& gathered) {
  Frontier frontier(index.program(), frames);
  frontier.add(index.start()->stack.threads());
  // With another vocabulary, masks are not made of partial masks.
  while (index.spells_all() && !frontier.empty() && gathered.work < work)
    index.gatherer().gather_ahead({index.program(), {frontier.pop(gathered.work)}}, gathered);
}

}  // namespace

Words work_ahead(Index& index, uint64_t work) {
  begin_long_work();
  GatheredMasks gathered;
  try {
    gather_until(index, kFewFrames, work, gathered);
    gather_until(index, kManyFrames, std::min(work, (1 + kWorkOnManyFrames) * gathered.work), gathered);
  } catch (const LimitError&) {  // NOLINT(bugprone-empty-catch)
    // A generation may never come to this state of an ambiguous grammar.
  }
  return StoredMasks::store(gathered.partials);
}

}  // namespace tokendex
