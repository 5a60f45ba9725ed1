#include "engine/state_numbers.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "base/threads.hpp"
#include "parse/next_states.hpp"

namespace tokendex {
namespace {

// From the top of a hashed number: a 0, a 1, 9 bits that check the rest, 10 bits of hints, and 43 of hash.
constexpr int kHashBits = 43;
constexpr int kHintBits = 10;
constexpr int kCheckedBits = kHashBits + kHintBits;
constexpr uint64_t kHashed = uint64_t{1} << 62;
// The hints are the stack's depth, a digest of the innermost rule, whether a character is unfinished, and
// whether there is a uniqueness checker.
constexpr uint64_t kDepthHint = 0xF;
constexpr uint64_t kRuleHint = 0xF0;
constexpr uint64_t kCharacterHint = 0x100;
constexpr uint64_t kCheckerHint = 0x200;

constexpr uint64_t kMostThreadsSearched = 3'000'000;  // Threads.
constexpr uint64_t kWorkOfChecker = 16;
constexpr uint64_t kLikelyPerOther = 8;

constexpr uint64_t low_bits(uint64_t value, int count) { return value & ((uint64_t{1} << count) - 1); }

uint64_t with_check(uint64_t checked) {
  return kHashed | low_bits(Hash{}.with(checked).high, 62 - kCheckedBits) << kCheckedBits | checked;
}

bool makes_calls(const Program& program, NodeId node) {
  return std::ranges::any_of(program.edges_of(node),
                             [](const Edge& edge) { return edge.kind() == EdgeKind::kCall; });
}

// Calls `visit(state)` for what one byte of each run leads to, with the uniqueness checker.
template <class Visit>
void for_each_checked_step(Index& index, const State& state, Visit visit) {
  Stepper stepper(index.program());
  const Moves moves = stepper.expand(state.stack.threads());
  for (uint32_t next = 0; next <= UINT8_MAX;) {
    const auto byte = static_cast<uint8_t>(next);
    next = last_alike(index.program(), moves, byte) + 1U;
    if (stepper.read(moves, byte).empty()) continue;
    if (std::optional after = index.read(state, {&byte, 1})) visit(std::move(*after));
  }
}

}  // namespace

bool StateNumbers::is_outermost(NodeId node) const {
  return node > program_.start && program_.nodes[node].rule() == program_.nodes[program_.start].rule() &&
         program_.nodes[node].shortest < kFar;
}

uint64_t StateNumbers::hints(const State& state) const {
  const RuleId rule = program_.nodes[state.stack.threads()[0].frame.node].rule();
  return std::min<uint64_t>(state.stack.depth(), kDepthHint) | (rule << 4 & kRuleHint) |
         (is_inside_character(state.stack) ? kCharacterHint : 0) | (state.has_checker() ? kCheckerHint : 0);
}

uint64_t StateNumbers::hashed(const State& state, uint64_t attempt) const {
  return with_check(hints(state) << kHashBits | low_bits(state.hash().low + attempt, kHashBits));
}

int64_t StateNumbers::number(const StatePtr& state) {
  if (!state) return kFinished;
  if (state->hash() == index_.start()->hash()) return kInitial;
  const auto& [frame, below] = state->stack.threads()[0];
  if (state->stack.threads().size() == 1 && !below && !state->has_checker() &&
      frame == Frame{frame.node, kSpelt, {}} && is_outermost(frame.node)) {
    return kInitial + (frame.node - program_.start);
  }
  const auto keep = [&](uint64_t number) {
    const auto lock = lock_tables();
    return *states_.insert(Hash{}.with(number), state).first;
  };
  for (uint64_t attempt = 0;; ++attempt) {
    const uint64_t number = hashed(*state, attempt);
    if (keep(number)->hash() == state->hash()) return static_cast<int64_t>(number);
  }
}

std::optional<StatePtr> StateNumbers::state(int64_t number) {
  if (number < kFinished) return std::nullopt;
  if (number <= kInitial) return number == kFinished ? nullptr : index_.start();
  if (number - kInitial < program_.node_count() - program_.start) {
    const auto node = static_cast<NodeId>(number - kInitial + program_.start);
    if (!is_outermost(node)) return std::nullopt;
    const StatePtr live = index_.after_bytes({{program_, Threads{{{node, kSpelt, {}}, nullptr}}}}, {});
    return live ? std::optional(live) : std::nullopt;
  }
  const auto bits = static_cast<uint64_t>(number);
  if (bits != with_check(low_bits(bits, kCheckedBits))) return std::nullopt;
  if (const auto lock = lock_tables(); const StatePtr* known = states_.find(Hash{}.with(bits))) return *known;
  const StatePtr found = search(bits);
  if (!found) return std::nullopt;
  const auto lock = lock_tables();
  return *states_.insert(Hash{}.with(bits), found).first;
}

// Breadth-first, so small counts come first. What the hints speak against gets a small share of the turns.
StatePtr StateNumbers::search(uint64_t number) const {
  begin_long_work();
  const uint64_t wanted = low_bits(number >> kHashBits, kHintBits);
  const auto is_likely = [&](const State& state) {
    const uint64_t own = hints(state);
    const Threads& threads = state.stack.threads();
    if ((own & kDepthHint) > (wanted & kDepthHint) || (own & ~wanted & kCharacterHint) != 0) return false;
    return threads[0].frame.counts == Counts{} || threads.size() > 1 ||
           (own & kRuleHint) == (wanted & kRuleHint) ||
           ((own & kDepthHint) < (wanted & kDepthHint) && makes_calls(program_, threads[0].frame.node));
  };
  std::deque<State> likely{*index_.start()};
  std::deque<State> others;
  HashSet seen;
  StatePtr found;
  uint64_t work = 0;
  const auto keep = [&](State state) -> const State* {
    if (!seen.insert(state.hash())) return nullptr;
    work += state.stack.threads().size() + (state.has_checker() ? kWorkOfChecker : 0);
    if (hashed(state, 0) == number) found = std::make_shared<const State>(state);
    const bool is_first_choice = is_likely(state);
    const State& kept = (is_first_choice ? likely : others).emplace_back(std::move(state));
    return is_first_choice ? nullptr : &kept;
  };
  const auto keep_threads = [&](Threads threads) { keep({{program_, std::move(threads)}}); };
  const auto keep_and_pass = [&](State state) {
    const State* unlikely = keep(std::move(state));
    if (unlikely != nullptr && !unlikely->has_checker())
      for_each_shortcut(program_, unlikely->stack, keep_threads);
  };
  const auto pass_threads = [&](Threads threads) { keep_and_pass({{program_, std::move(threads)}}); };
  for (uint64_t turn = 1; !found && work < kMostThreadsSearched && !(likely.empty() && others.empty());
       ++turn) {
    std::deque<State>& queue =
        likely.empty() || (turn % kLikelyPerOther == 0 && !others.empty()) ? others : likely;
    const State& from = queue.front();
    if (!from.has_checker()) for_each_shortcut(program_, from.stack, pass_threads);
    if ((wanted & kCheckerHint) != 0) {
      for_each_checked_step(index_, from, keep_and_pass);
    } else {
      for_each_step(program_, from.stack, pass_threads);
    }
    queue.pop_front();
  }
  return found;
}

}  // namespace tokendex
