#include "mask/gatherer.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>

#include "base/work_limit.hpp"
#include "mask/composition.hpp"
#include "mask/general_walk.hpp"
#include "mask/idle_exits.hpp"
#include "mask/loop_difference.hpp"
#include "mask/narrow_walk.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kWorthLookingUp = 120;  // Nodes of the trie.
constexpr uint64_t kWorthSharing = 200;
constexpr uint64_t kWorthCopying = 1000;
constexpr uint64_t kWorkOfAnyMask = 100;
constexpr uint64_t kMostWorkInGather = 1'000'000;
constexpr uint64_t kThreadsPerCharge = 8;  // Most masks have fewer.
constexpr uint64_t kStepsPerThread = 8;
constexpr uint64_t kStepsPerWalk = 100;  // To describe the frame, and to set up.

Hash key_of(const Rest& rest, const Frame& frame) { return rest.hash().with(frame.node, frame.spelling); }

uint32_t narrow_work_for(const Rest& rest) {
  return static_cast<uint32_t>(
      std::min<size_t>(kMostNarrowWork, size_t{2} * kWorthLookingUp + rest.exits.words().size()));
}

// A stack whose threads are to read a rest.
struct Task {
  const Stack* stack = nullptr;
  Rest rest;
  bool may_return = true;  // Not if its rule was called here, and has read nothing.

  [[nodiscard]] Hash hash() const { return stack->hash().with(rest.hash()).with(uint64_t{may_return}); }
};

// Each task is done once.
class Tasks {
 public:
  void add(const Task& task) {
    const auto is_same = [&](const Task& known) {
      return known.stack->hash() == task.stack->hash() && known.hash() == task.hash();
    };
    if (std::ranges::any_of(std::span(few_).first(std::min(added_, few_.size())), is_same)) return;
    if (added_ < few_.size()) {
      few_[added_++] = task;
    } else {
      add_another(task);
    }
  }

  // It lasts as long as the tasks.
  template <class Value>
  const Value* keep(std::shared_ptr<const Value> value) {
    const Value* kept = value.get();
    if (kept_.empty()) kept_.reserve(few_.size());
    kept_.push_back(std::move(value));
    return kept;
  }

  // Null once all are done.
  const Task* next() {
    if (done_ == added_) return nullptr;
    const size_t place = done_++;
    return place < few_.size() ? &few_[place] : &more_->tasks[place - few_.size()];
  }

 private:
  struct More {
    std::deque<Task> tasks;
    HashSet seen;
  };

  void add_another(const Task& task) {
    if (!more_) more_ = std::make_unique<More>();
    if (!more_->seen.insert(task.hash())) return;
    more_->tasks.push_back(task);
    ++added_;
  }

  std::array<Task, 6> few_;  // Most states need no more.
  size_t added_ = 0;
  size_t done_ = 0;
  std::unique_ptr<More> more_;
  std::vector<std::shared_ptr<const void>> kept_;
};

StackPtr make_stack(const Program& program, Thread thread) {
  Threads threads;
  threads.push_back(std::move(thread));
  return std::make_shared<const Stack>(program, std::move(threads));
}

// What goes on after each key that a token passes.
void add_members(const Program& program, const Thread& thread, Exits exits, Tasks& tasks) {
  uint32_t latest = 0;  // Mostly there is no other.
  Words others;
  exits.for_each([&](const Exit& exit) {
    if (exit.ticks == 0 || exit.ticks == latest || std::ranges::find(others, exit.ticks) != others.end())
      return;
    if (latest != 0) others.push_back(latest);
    latest = exit.ticks;
    charge(others.size() / 64);
    Thread after = thread;
    after.frame.spelling = kSpelt;
    if (!program.take(after.frame, exit.ticks - 1)) return;
    tasks.add({tasks.keep(make_stack(program, std::move(after))), {exits, {exit.ticks, exit.ticks}}});
  });
}

void add_calls(const Program& program, const Thread& thread, const Task& task, Tasks& tasks) {
  for (const Edge& edge : program.edges_of(thread.frame.node)) {
    StackPtr made = make_stack(program, {{edge.target, kSpelt, {}}, thread.below});
    if (edge.kind() == EdgeKind::kCall) {
      const Call& call = program.calls[edge.label()];
      made = make_stack(program, {{call.start, kSpelt, call.counts}, made});
    }
    tasks.add({tasks.keep(std::move(made)), task.rest, false});
  }
}

inline uint64_t write_frame(const Program& program, const TokenTrie& vocabulary, const PartialMask& partial,
                            const Frame& frame, MaskWriter& mask) {
  if (program.has_members(frame)) {
    const Taken& taken = program.taken_in(frame);
    partial.write(mask, taken);
    return uint64_t{partial.completion_bytes} + taken.most_due_bytes();
  }
  partial.write(mask, frame.counts, vocabulary);
  if (frame.counts.least == 0) return partial.completion_bytes;
  const Rule& rule = program.rule_of(frame.node);
  return partial.completion_bytes + (uint64_t{frame.counts.least} + rule.slack) * rule.stride;
}

}  // namespace

void GatheredMasks::add(Hash key, const PartialMaskPtr& partial, uint64_t walked) {
  work += walked;
  if (!keys.insert(key)) return;
  partials.emplace_back(key, partial);
  work += kWorkOfAnyMask;
}

PartialMaskPtr MaskGatherer::find(Hash key) {
  const PartialMaskPtr partial = memo_.find(key);
  return partial ? partial : stored_.find(key, mask_cache_.vocabulary());
}

// NOLINTBEGIN(misc-no-recursion): `compose` bounds it.
PartialMaskPtr MaskGatherer::get(const Rest& rest, const Frame& frame, uint64_t& work, uint32_t depth) {
  const Hash key = key_of(rest, frame);
  PartialMaskPtr partial = find(key);
  if (partial) return partial;
  const Rule& rule = program_.rule_of(frame.node);
  const Counts counts = rule.stride != 0 || rule.is_unordered() ? Counts{0, kAnyBound} : Counts{};
  partial = make(rest, {frame.node, frame.spelling, counts}, work, depth);
  memo_.insert(key, partial, partial->bytes());
  return partial;
}

PartialMaskPtr MaskGatherer::make(const Rest& rest, const Frame& frame, uint64_t& work, uint32_t depth) {
  const TokenTrie& vocabulary = mask_cache_.vocabulary();
  const auto composed = [&]() -> PartialMaskPtr {
    std::optional partial = compose(program_, vocabulary, *this, frame, rest, depth, work);
    return partial ? std::make_shared<const OwnedMask>(std::move(*partial)) : nullptr;
  };
  if (PartialMaskPtr made = is_left_to_callees(program_, frame, rest) ? composed() : nullptr) return made;
  const bool may_be_shared = rest.is_whole() && !program_.rule_of(frame.node).is_unordered();
  const Rule& rule = program_.rule_of(frame.node);
  const bool is_prefix_free = rule.follow == ByteSet::all();
  // A grammar's frame can have so many ways to begin that to backtrack over them costs more than an
  // automaton.
  const uint32_t of_rest = is_prefix_free || rule.is_unordered() ? kMostNarrowWork : narrow_work_for(rest);
  const uint32_t most_work = may_be_shared ? kWorthLookingUp : of_rest;
  if (std::optional narrow = walk_narrow(program_, vocabulary, frame, rest, work, most_work)) {
    return std::make_shared<const OwnedMask>(std::move(*narrow));
  }
  // Other indexes are likely to share that of a prefix-free rule, but not a composed one.
  if (PartialMaskPtr made = is_prefix_free ? nullptr : composed()) return made;
  charge(kStepsPerWalk);
  std::optional description = may_be_shared ? describe(program_, frame) : std::nullopt;
  if (PartialMaskPtr shared = description ? mask_cache_.find(*description) : nullptr) return shared;
  uint64_t walked = 0;
  std::optional partial =
      may_be_shared ? walk_narrow(program_, vocabulary, frame, rest, walked) : std::nullopt;
  if (!partial) {
    std::optional difference =
        rest.is_whole() ? walk_beside_loop(program_, vocabulary, frame, walked) : std::nullopt;
    const PartialMaskPtr of_loop = difference ? loop_mask(difference->loop, work) : nullptr;
    partial = difference ? amended(program_, vocabulary, of_loop, std::move(*difference))
                         : walk_broad(rest, frame, walked);
    // To share the loop's tokens once more would save little, and copy them.
    if (difference && walked < kWorthCopying) description.reset();
  }
  work += walked;
  return share(std::move(*partial), std::move(description), walked);
}
// NOLINTEND(misc-no-recursion)

OwnedMask MaskGatherer::walk_broad(const Rest& rest, const Frame& frame, uint64_t& work) {
  const TokenTrie& vocabulary = mask_cache_.vocabulary();
  // Where a word can follow a word, its many tokens that are not inside would each be read for their exits.
  const bool has_few_exits = frame.counts.is_tally() || !AfterWord::matters(program_.rule_of(frame.node));
  std::optional partial =
      rest.is_whole() && has_few_exits ? walk_by_shapes(program_, vocabulary, frame, work) : std::nullopt;
  return partial ? std::move(*partial) : walk_general(program_, vocabulary, frame, rest, work);
}

PartialMaskPtr MaskGatherer::loop_mask(const Frame& loop, uint64_t& work) {
  const Hash key = key_of({}, loop);
  if (PartialMaskPtr known = find(key)) return known;
  std::optional description = describe(program_, loop);
  PartialMaskPtr partial = description ? mask_cache_.find(*description) : nullptr;
  if (!partial) {
    uint64_t walked = 0;
    OwnedMask made = walk_broad({}, loop, walked);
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
  if (const uint32_t position =
          gathered == nullptr ? stored_.position_of(key, mask_cache_.vocabulary()) : 0) {
    return stored_.at(position);
  }
  const uint64_t before = work;
  owner = get(rest, frame, work);
  if (gathered != nullptr) gathered->add(key, owner, work - before);
  return static_cast<const PartialMask&>(*owner);
}

uint64_t MaskGatherer::write(const PartialMask& partial, const Frame& frame, MaskWriter& mask) const {
  return write_frame(program_, mask_cache_.vocabulary(), partial, frame, mask);
}

std::optional<uint64_t> MaskGatherer::gather(const Stack& state, MaskWriter* mask, GatheredMasks* gathered) {
  Tasks tasks;
  uint64_t completion = 0;
  uint64_t work = 0;
  uint64_t threads = 0;
  const Task first{&state, {}};
  for (const Task* next = &first; next != nullptr; next = tasks.next()) {
    const Task& task = *next;
    for (const Thread& thread : task.stack->threads()) {
      const auto& [frame, below] = thread;
      if (work > kMostWorkInGather) return std::nullopt;
      if (++threads % kThreadsPerCharge == 0) charge(kThreadsPerCharge * kStepsPerThread);
      if (below && task.may_return && program_.can_return(frame)) {
        tasks.add({below.get(), task.rest});
      }
      if (is_left_to_callees(program_, frame, task.rest) && !is_worth_composing(program_, frame, task.rest)) {
        work += kWorkOfAnyMask;  // Forged calls need not come to an end.
        add_calls(program_, thread, task, tasks);
        continue;
      }
      PartialMaskPtr owner;
      const PartialMask partial = look_up(task.rest, frame, owner, work, gathered);
      if (mask != nullptr && !partial.tokens.empty()) {
        completion =
            std::max(completion, write_frame(program_, mask_cache_.vocabulary(), partial, frame, *mask) +
                                     (below ? below->completion_bytes() : 0));
      }
      if (partial.exits.empty()) continue;
      if (owner) tasks.keep(std::move(owner));
      if (program_.has_members(frame)) {
        ++work;  // Forged exits need not move on in the trie.
        if (partial.exits.most_ticks() > 0) add_members(program_, thread, partial.exits, tasks);
        if (below && program_.taken_in(frame).is_whole()) {
          tasks.add({below.get(), {partial.exits, {0, 0}}});
        }
      } else if (below && frame.counts.least <= partial.exits.most_ticks()) {
        const Rest rest = Rest::after(partial.exits, frame.counts);
        tasks.add({below.get(), rest});
      }
    }
  }
  return completion;
}

}  // namespace tokendex
