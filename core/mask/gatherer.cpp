#include "mask/gatherer.hpp"

#include <algorithm>
#include <optional>

#include "base/work_limit.hpp"
#include "mask/general_walk.hpp"
#include "mask/loop_difference.hpp"
#include "mask/narrow_walk.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kWorthSharing = 1000;  // Nodes of the trie.
constexpr uint64_t kWorkOfAnyMask = 100;
constexpr uint64_t kMostWorkInGather = 1'000'000;
constexpr uint64_t kThreadsPerCharge = 8;  // Most masks have fewer.
constexpr uint64_t kStepsPerThread = 8;
constexpr uint64_t kStepsPerWalk = 100;  // To describe the frame, and to set up.

Hash key_of(const Rest& rest, const Frame& frame) { return rest.hash().with(frame.node, frame.spelling); }

// A stack whose threads are to read a rest.
struct Task {
  const Stack* stack = nullptr;
  Rest rest;
  PartialMaskPtr owner;    // Of the rest, unless that is stored.
  bool may_return = true;  // Not if its rule was called here, and has read nothing.
};

class Tasks {
 public:
  void add(Task task) {
    if (next_.stack == nullptr && !more_) {
      next_ = std::move(task);
    } else if (more().seen.insert(
                   task.stack->hash().with(task.rest.hash()).with(uint64_t{task.may_return}))) {
      more_->tasks.push_back(std::move(task));
    }
  }

  // A stack of one thread that the state does not hold. It lasts as long as the tasks.
  StackPtr make_stack(const Program& program, Thread thread) {
    return more().stacks.emplace_back(std::make_shared<const Stack>(program, Threads{std::move(thread)}));
  }

  // False once all are done.
  bool pop(Task& task) {
    if (next_.stack != nullptr) {
      task = std::move(next_);
      next_.stack = nullptr;
      return true;
    }
    if (!more_ || more_->tasks.empty()) return false;
    task = std::move(more_->tasks.back());
    more_->tasks.pop_back();
    return true;
  }

 private:
  // Most states are one thread over one stack, and need none of this.
  struct More {
    std::vector<Task> tasks;
    HashSet seen;
    std::vector<StackPtr> stacks;
  };

  More& more() {
    if (!more_) more_ = std::make_unique<More>();
    return *more_;
  }

  Task next_;
  std::unique_ptr<More> more_;
};

// What goes on after each key that a token passes.
void add_members(const Program& program, const Thread& thread, Exits exits, const PartialMaskPtr& owner,
                 Tasks& tasks) {
  Words met{0};
  exits.for_each([&](const Exit& exit) {
    if (exit.ticks == met.back() || std::ranges::find(met, exit.ticks) != met.end()) return;
    met.push_back(exit.ticks);
    charge(met.size() / 64);
    Thread after = thread;
    after.frame.spelling = kSpelt;
    if (!program.take(after.frame, exit.ticks - 1)) return;
    tasks.add({tasks.make_stack(program, std::move(after)).get(), {exits, {exit.ticks, exit.ticks}}, owner});
  });
}

// A broad rule has partial masks of its own, which then serve all its callers. Those of a counted one are
// large, and worth it only for whole tokens.
bool is_left_to_callees(const Program& program, const Frame& frame, const Rest& rest) {
  const std::span edges = program.edges_of(frame.node);
  if (frame.spelling != kSpelt || edges.empty() || edges[0].kind() != EdgeKind::kCall) return false;
  const Call& call = program.calls[edges[0].label()];
  return call.is_broad != 0 && (rest.is_whole() || call.counts == Counts{});
}

void add_calls(const Program& program, const Thread& thread, const Task& task, Tasks& tasks) {
  for (const Edge& edge : program.edges_of(thread.frame.node)) {
    StackPtr made = tasks.make_stack(program, {{edge.target, kSpelt, {}}, thread.below});
    if (edge.kind() == EdgeKind::kCall) {
      const Call& call = program.calls[edge.label()];
      made = tasks.make_stack(program, {{call.start, kSpelt, call.counts}, made});
    }
    tasks.add({made.get(), task.rest, task.owner, false});
  }
}

}  // namespace

void GatheredMasks::add(Hash key, const PartialMaskPtr& partial, uint64_t walked) {
  work += walked;
  if (!keys.insert(key)) return;
  partials.emplace_back(key, partial);
  work += kWorkOfAnyMask;
}

Words MaskGatherer::store_learnt(size_t most_bytes) const {
  std::vector partials = memo_.contents();
  std::erase_if(partials, [&](const auto& each) {
    const size_t bytes = each.second->bytes();
    if (bytes > most_bytes) return true;
    most_bytes -= bytes;
    return false;
  });
  return partials.empty() ? Words{} : StoredMasks::store(partials);
}

PartialMaskPtr MaskGatherer::find(Hash key) {
  PartialMaskPtr partial = memo_.find(key);
  if (partial) return partial;
  partial = stored_.find(key, mask_cache_.vocabulary());
  if (partial) memo_.insert(key, partial, partial->bytes());
  return partial;
}

PartialMaskPtr MaskGatherer::get(const Rest& rest, const Frame& frame, uint64_t& work) {
  const Hash key = key_of(rest, frame);
  PartialMaskPtr partial = find(key);
  if (partial) return partial;
  const Rule& rule = program_.rule_of(frame.node);
  const Counts counts = rule.stride != 0 || rule.is_unordered() ? Counts{0, kAnyBound} : Counts{};
  partial = make(rest, {frame.node, frame.spelling, counts}, work);
  memo_.insert(key, partial, partial->bytes());
  return partial;
}

PartialMaskPtr MaskGatherer::make(const Rest& rest, const Frame& frame, uint64_t& work) {
  const TokenTrie& vocabulary = mask_cache_.vocabulary();
  if (std::optional narrow = walk_narrow(program_, vocabulary, frame, rest, work)) {
    return std::make_shared<const OwnedMask>(std::move(*narrow));
  }
  charge(kStepsPerWalk);
  std::optional description = rest.is_whole() ? describe(program_, frame) : std::nullopt;
  if (PartialMaskPtr shared = description ? mask_cache_.find(*description) : nullptr) return shared;
  uint64_t walked = 0;
  std::optional difference =
      rest.is_whole() ? walk_beside_loop(program_, vocabulary, frame, walked) : std::nullopt;
  const PartialMaskPtr of_loop = difference ? loop_mask(difference->loop, work) : nullptr;
  OwnedMask partial = difference ? amended(of_loop, std::move(*difference), vocabulary)
                                 : walk_general(program_, vocabulary, frame, rest, walked);
  work += walked;
  return share(std::move(partial), std::move(description), walked);
}

PartialMaskPtr MaskGatherer::loop_mask(const Frame& loop, uint64_t& work) {
  const Hash key = key_of({}, loop);
  if (PartialMaskPtr known = find(key)) return known;
  std::optional description = describe(program_, loop);
  PartialMaskPtr partial = description ? mask_cache_.find(*description) : nullptr;
  if (!partial) {
    uint64_t walked = 0;
    OwnedMask made = walk_general(program_, mask_cache_.vocabulary(), loop, {}, walked);
    work += walked;
    partial = share(std::move(made), std::move(description), walked);
  }
  memo_.insert(key, partial, partial->bytes());
  return partial;
}

PartialMaskPtr MaskGatherer::share(OwnedMask made, std::optional<Words> description, uint64_t walked) {
  auto partial = std::make_shared<const OwnedMask>(std::move(made));
  if (description && walked >= kWorthSharing) mask_cache_.insert(std::move(*description), partial);
  return partial;
}

inline PartialMask MaskGatherer::look_up(const Rest& rest, const Frame& frame, PartialMaskPtr& owner,
                                         uint64_t& work, GatheredMasks* gathered) {
  const Hash key = key_of(rest, frame);
  if (const uint32_t position = gathered == nullptr ? stored_.find_plain(key, mask_cache_.vocabulary()) : 0) {
    return stored_.plain_at(position);
  }
  const uint64_t before = work;
  owner = get(rest, frame, work);
  if (gathered != nullptr) gathered->add(key, owner, work - before);
  return static_cast<const PartialMask&>(*owner);
}

uint64_t MaskGatherer::write(const PartialMask& partial, const Frame& frame, MaskWriter& mask) const {
  if (program_.has_members(frame)) {
    const Taken& taken = program_.taken_in(frame);
    partial.write(mask, taken);
    return uint64_t{partial.completion_bytes} + taken.most_due_bytes();
  }
  partial.write(mask, frame.counts, mask_cache_.vocabulary());
  if (frame.counts.least == 0) return partial.completion_bytes;
  const Rule& rule = program_.rule_of(frame.node);
  return partial.completion_bytes + (uint64_t{frame.counts.least} + rule.slack) * rule.stride;
}

std::optional<uint64_t> MaskGatherer::gather(const Stack& state, MaskWriter& mask, GatheredMasks* gathered) {
  Tasks tasks;
  uint64_t completion = 0;
  uint64_t work = 0;
  uint64_t threads = 0;
  Task task{&state, {}, nullptr};
  for (bool has_task = true; has_task; has_task = tasks.pop(task)) {
    for (const Thread& thread : task.stack->threads()) {
      const auto& [frame, below] = thread;
      if (work > kMostWorkInGather) return std::nullopt;
      if (++threads % kThreadsPerCharge == 0) charge(kThreadsPerCharge * kStepsPerThread);
      if (below && task.may_return && program_.can_return(frame)) {
        tasks.add({below.get(), task.rest, task.owner});
      }
      if (is_left_to_callees(program_, frame, task.rest)) {
        work += kWorkOfAnyMask;  // Forged calls need not come to an end.
        add_calls(program_, thread, task, tasks);
        continue;
      }
      PartialMaskPtr owner;
      const PartialMask partial = look_up(task.rest, frame, owner, work, gathered);
      if (!partial.tokens.empty()) {
        completion =
            std::max(completion, write(partial, frame, mask) + (below ? below->completion_bytes() : 0));
      }
      if (partial.exits.empty()) continue;
      if (program_.has_members(frame)) {
        ++work;  // Forged exits need not move on in the trie.
        if (partial.exits.most_ticks() > 0) add_members(program_, thread, partial.exits, owner, tasks);
        // Ahead of a request, the same frame also stands for one that has all its members.
        if (below && (gathered != nullptr || program_.taken_in(frame).is_whole())) {
          tasks.add({below.get(), {partial.exits, {0, 0}}, owner});
        }
      } else if (below && frame.counts.least <= partial.exits.most_ticks()) {
        const Rest rest = Rest::after(partial.exits, frame.counts);
        tasks.add({below.get(), rest, std::move(owner)});
      }
    }
  }
  return completion;
}

}  // namespace tokendex
