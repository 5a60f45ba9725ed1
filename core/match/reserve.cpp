#include "match/reserve.hpp"

#include <algorithm>
#include <optional>

#include "match/guarded_walk.hpp"

namespace tokendex {
namespace {

constexpr size_t kMemoBytes = size_t{1} << 20;

using Cursor = GuardedWalk::Cursor;

class Items {
 public:
  Items(const Program& program, const Lexicon& lexicon)
      : closings_(program, lexicon, kMemoBytes),
        walk_(program, lexicon, closings_),
        start_{start_of(program)} {}

  Cursor start() { return walk_.at(start_); }

  // A safe place by a detour of so many tokens, which it raises as far as it must. A search with no bound
  // could go one level deeper for each new item, and so never come back.
  std::optional<Cursor> nearest_safe(const Cursor& from, uint32_t& detour) {
    const uint64_t tokens = closings_.tokens(walk_.stack(from));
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
      const uint32_t byte = walk_.closing_byte(*at);
      const bool is_complete =
          at->monitor.depth() == 1 && !at->monitor.is_in_string() && is_closer(static_cast<uint8_t>(byte));
      if (byte == kNever || !walk_.read(*at, is_complete ? ',' : static_cast<uint8_t>(byte))) break;
      if (is_complete) return at;
      uint32_t detour = 1;
      if (!walk_.is_safe(*at)) at = nearest_safe(*at, detour);
    }
    return std::nullopt;
  }

 private:
  Closings closings_;
  GuardedWalk walk_;
  State start_;
};

}  // namespace

uint32_t find_reserve(const Program& sample, const Lexicon& lexicon, uint32_t count, uint32_t least) {
  Items items(sample, lexicon);
  std::optional<Cursor> safe = items.start();
  uint32_t reserve = least;
  for (uint32_t found = 1; found < count; ++found) {
    const std::optional next = items.past_comma(safe);
    safe = next ? items.nearest_safe(*next, reserve) : std::nullopt;
    if (!safe) return kNever;
  }
  return reserve;
}

}  // namespace tokendex
