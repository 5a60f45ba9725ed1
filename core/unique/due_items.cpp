#include "unique/due_items.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "unique/guarded_walk.hpp"

namespace tokendex {
namespace {

constexpr size_t kMemoBytes = size_t{1} << 20;

using Cursor = GuardedWalk::Cursor;

class Items {
 public:
  Items(const Program& program, const TokenTrie& vocabulary)
      : completions_(program, vocabulary, kMemoBytes),
        walk_(program, vocabulary, completions_),
        start_{start_of(program)} {}

  Cursor start() { return walk_.at(start_); }

  // A safe place by a detour of so many tokens, which it raises as far as it must. A search with no bound
  // could go one level deeper for each new item, and so never come back.
  std::optional<Cursor> nearest_safe(const Cursor& from, uint32_t& detour) {
    const uint64_t tokens = completions_.tokens(walk_.stack(from));
    const auto within_detour = [&] {
      return walk_.find_safe(from, static_cast<uint32_t>(std::min<uint64_t>(tokens + detour, kUnbounded)));
    };
    std::optional safe = within_detour();
    if (!safe && !walk_.fits(from, kUnbounded)) return std::nullopt;
    for (; !safe; safe = within_detour()) detour += 1 + detour / 4;
    return safe;
  }

  // From a safe place in an item to after the comma that follows it.
  std::optional<Cursor> past_comma(std::optional<Cursor> at) {
    while (at) {
      const uint32_t byte = walk_.completion_byte(*at);
      const bool is_complete =
          at->checker.depth() == 1 && !at->checker.is_in_string() && is_closer(static_cast<uint8_t>(byte));
      if (byte == kNever || !walk_.read(*at, is_complete ? ',' : static_cast<uint8_t>(byte))) break;
      if (is_complete) return at;
      uint32_t detour = 1;
      if (!walk_.is_safe(*at)) at = nearest_safe(*at, detour);
    }
    return std::nullopt;
  }

 private:
  Completions completions_;
  GuardedWalk walk_;
  State start_;
};

// The sample is the program of a guarded array or object, with one due item or more. kNever if there are
// fewer than `count` of them, and otherwise `least` or more.
uint32_t find_extra_weight(const Program& sample, const TokenTrie& vocabulary, uint32_t count,
                           uint32_t least) {
  Items items(sample, vocabulary);
  std::optional<Cursor> safe = items.start();
  uint32_t extra = least;
  for (uint32_t found = 1; found < count; ++found) {
    const std::optional next = items.past_comma(safe);
    safe = next ? items.nearest_safe(*next, extra) : std::nullopt;
    if (!safe) return kNever;
  }
  return extra;
}

// Whether the guard's extra weight has changed. It only ever rises, once it has one.
bool update_weight(Compilation& compilation, const TokenTrie& vocabulary, uint32_t position) {
  const Guard guard = compilation.expressions.guards()[position];
  const std::optional sample = emit(compilation, guard.sample, vocabulary, {});
  uint32_t& extra = compilation.extra_weights.of_guards[position];
  uint32_t least = extra == kNever ? 1 : extra;
  if (guard.floor != kNothing) {
    least = std::max(least, compilation.extra_weights.read(compilation.expressions[guard.floor].first));
  }
  const uint32_t found =
      sample && least != kNever ? find_extra_weight(*sample, vocabulary, guard.count, least) : kNever;
  return found != kNever && std::exchange(extra, found) != found;
}

}  // namespace

// A guard before a due item is closed until its sample is seen to hold enough items. So an array that could
// get them only from arrays like itself has no text: with the items `null` and itself, and two of them due,
// the sample holds just `null`. A weight that changes after a sample has read it calls for another round.
void weigh_guards(Compilation& compilation, const TokenTrie& vocabulary) {
  ExtraWeights& extra_weights = compilation.extra_weights = {};
  Words due;
  for (const Guard& guard : compilation.expressions.guards()) {
    if (guard.count > 1) due.push_back(static_cast<uint32_t>(extra_weights.of_guards.size()));
    extra_weights.of_guards.push_back(guard.count > 1 ? kNever : guard.count);
  }
  for (bool is_unsettled = true; is_unsettled;) {
    is_unsettled = false;
    extra_weights.was_read.assign(extra_weights.of_guards.size(), false);
    for (const uint32_t guard : due) {
      const bool has_changed = update_weight(compilation, vocabulary, guard);
      is_unsettled |= has_changed && extra_weights.was_read[guard];
    }
  }
}

}  // namespace tokendex
