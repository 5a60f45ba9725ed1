#include "match/state_numbers.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "base/threads.hpp"
#include "match/explore.hpp"

namespace tokendex {
namespace {

// From the top of a hashed number: a 0, a 1, 9 bits that check the rest, 9 bits of hints, and 44 of hash.
constexpr int kHashBits = 44;
constexpr int kHintBits = 9;
constexpr int kCheckedBits = kHashBits + kHintBits;
constexpr uint64_t kHashed = uint64_t{1} << 62;
// The hints are the stack's depth, a digest of the innermost rule, and whether a character is unfinished.
constexpr uint64_t kDepthHint = 0xF;
constexpr uint64_t kRuleHint = 0xF0;
constexpr uint64_t kCharacterHint = 0x100;

constexpr uint64_t kMostSearched = 3'000'000;  // Threads.
constexpr uint64_t kLikelyPerOther = 8;

constexpr uint64_t low_bits(uint64_t value, int count) { return value & ((uint64_t{1} << count) - 1); }

uint64_t with_check(uint64_t checked) {
  return kHashed | low_bits(Hash{}.with(checked).high, 62 - kCheckedBits) << kCheckedBits | checked;
}

}  // namespace

bool StateNumbers::is_outermost(NodeId node) const {
  return node > program_.start && program_.nodes[node].rule() == program_.nodes[program_.start].rule() &&
         program_.nodes[node].shortest < kFar;
}

uint64_t StateNumbers::hints(const Stack& state) const {
  const RuleId rule = program_.nodes[state.threads()[0].frame.node].rule();
  return std::min<uint64_t>(state.depth(), kDepthHint) | (rule << 4 & kRuleHint) |
         (is_inside_character(state) ? kCharacterHint : 0);
}

uint64_t StateNumbers::hashed(const Stack& state, uint64_t attempt) const {
  return with_check(hints(state) << kHashBits | low_bits(state.hash().low + attempt, kHashBits));
}

int64_t StateNumbers::number(const StackPtr& state) {
  if (!state) return kFinished;
  if (state->hash() == index_.start()->hash()) return kInitial;
  const auto& [frame, below] = state->threads()[0];
  if (state->threads().size() == 1 && !below && frame == Frame{frame.node, kSpelt, {}} &&
      is_outermost(frame.node)) {
    return kInitial + (frame.node - program_.start);
  }
  const auto lock = lock_tables();
  for (uint64_t attempt = 0;; ++attempt) {
    const uint64_t number = hashed(*state, attempt);
    const StackPtr& kept = *states_.insert(Hash{}.with(number), state).first;
    if (kept->hash() == state->hash()) return static_cast<int64_t>(number);
  }
}

std::optional<StackPtr> StateNumbers::state(int64_t number) {
  if (number < kFinished) return std::nullopt;
  if (number <= kInitial) return number == kFinished ? nullptr : index_.start();
  if (number - kInitial < program_.node_count() - program_.start) {
    const auto node = static_cast<NodeId>(number - kInitial + program_.start);
    if (!is_outermost(node)) return std::nullopt;
    const StackPtr live = index_.after_bytes({program_, Threads{{{node, kSpelt, {}}, nullptr}}}, {});
    return live ? std::optional(live) : std::nullopt;
  }
  const auto bits = static_cast<uint64_t>(number);
  if (bits != with_check(low_bits(bits, kCheckedBits))) return std::nullopt;
  if (const auto lock = lock_tables(); const StackPtr* known = states_.find(Hash{}.with(bits))) return *known;
  const StackPtr found = search(bits);
  if (!found) return std::nullopt;
  const auto lock = lock_tables();
  return *states_.insert(Hash{}.with(bits), found).first;
}

// Breadth-first, so small counts come first. What the hints speak against gets a small share of the turns.
StackPtr StateNumbers::search(uint64_t number) const {
  begin_long_work();
  const uint64_t wanted = low_bits(number >> kHashBits, kHintBits);
  const auto is_likely = [&](const Stack& state) {
    const uint64_t own = hints(state);
    const bool counts = state.threads()[0].frame.counts != Counts{};
    if ((own & kDepthHint) > (wanted & kDepthHint) || (own & ~wanted & kCharacterHint) != 0) return false;
    return !counts || state.threads().size() > 1 || (own & kRuleHint) == (wanted & kRuleHint) ||
           (own & kDepthHint) < (wanted & kDepthHint);
  };
  std::deque<Stack> likely{*index_.start()};
  std::deque<Stack> others;
  HashSet seen;
  StackPtr found;
  uint64_t work = 0;
  const auto keep = [&](Threads threads) -> const Stack* {
    if (!seen.insert(hash_of(threads))) return nullptr;
    work += threads.size();
    Stack state(program_, std::move(threads));
    if (hashed(state, 0) == number) found = std::make_shared<const Stack>(state);
    const bool is_first_choice = is_likely(state);
    const Stack& kept = (is_first_choice ? likely : others).emplace_back(std::move(state));
    return is_first_choice ? nullptr : &kept;
  };
  const auto keep_and_pass = [&](Threads threads) {
    if (const Stack* unlikely = keep(std::move(threads))) for_each_shortcut(program_, *unlikely, keep);
  };
  for (uint64_t turn = 1; !found && work < kMostSearched && !(likely.empty() && others.empty()); ++turn) {
    std::deque<Stack>& queue =
        likely.empty() || (turn % kLikelyPerOther == 0 && !others.empty()) ? others : likely;
    for_each_shortcut(program_, queue.front(), keep_and_pass);
    for_each_step(program_, queue.front(), keep_and_pass);
    queue.pop_front();
  }
  return found;
}

}  // namespace tokendex
