#include "match/reserve.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "match/guarded_walk.hpp"

namespace tokendex {
namespace {

constexpr size_t kMemoBytes = size_t{1} << 20;
constexpr uint64_t kWorkPerStep = 4;

using Cursor = GuardedWalk::Cursor;

// From a safe place in an item to after the comma that follows it.
std::optional<Cursor> past_comma(GuardedWalk& walk, std::optional<Cursor> at) {
  while (at) {
    const uint32_t byte = walk.closing_byte(*at);
    const bool is_complete =
        at->monitor.depth() == 1 && !at->monitor.is_in_string() && is_closer(static_cast<uint8_t>(byte));
    if (byte == kNever || !walk.read(*at, is_complete ? ',' : static_cast<uint8_t>(byte))) break;
    if (is_complete) return at;
    at = walk.find_safe(*at, kUnbounded);
  }
  return std::nullopt;
}

}  // namespace

uint32_t find_reserve(const Program& sample, const Lexicon& lexicon, uint32_t count, Budget& budget) {
  Closings closings(sample, lexicon, kMemoBytes);
  GuardedWalk walk(sample, lexicon, closings);
  std::optional<Cursor> safe = walk.at({start_of(sample)});
  uint32_t reserve = 1;
  uint64_t paid = 0;
  for (uint32_t found = 1; found < count; ++found) {
    const std::optional next = past_comma(walk, safe);
    if (!next) return kNever;
    const uint64_t tokens = closings.tokens(walk.stack(*next));
    const auto within_reserve = [&] {
      budget.spend(kWorkPerStep * (walk.steps() - std::exchange(paid, walk.steps())));
      return walk.find_safe(*next, static_cast<uint32_t>(std::min<uint64_t>(tokens + reserve, kUnbounded)));
    };
    safe = within_reserve();
    if (!safe && !walk.fits(*next, kUnbounded)) return kNever;
    for (; !safe; safe = within_reserve()) reserve += 1 + reserve / 4;
  }
  return reserve;
}

}  // namespace tokendex
