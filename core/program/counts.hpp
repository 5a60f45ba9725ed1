// Counted repeats: how many more are due and allowed, and whether a text can still finish within that.
#pragma once

#include <compare>
#include <cstdint>

#include "base/words.hpp"

namespace tokendex {

inline constexpr uint32_t kUnbounded = UINT32_MAX;
// Stands for whichever bounds a counter has. Under it nothing is enforced, and `least` tallies the ticks.
inline constexpr uint32_t kAnyBound = UINT32_MAX - 1;
inline constexpr uint32_t kMostCount = UINT32_MAX - 2;
inline constexpr uint32_t kFar = 1U << 30;  // Lengths in bytes stop growing here.

struct Counts {
  uint32_t least = 0;
  uint32_t most = kUnbounded;

  auto operator<=>(const Counts&) const = default;
  [[nodiscard]] bool is_tally() const { return most == kAnyBound; }
  [[nodiscard]] uint32_t due() const { return is_tally() ? 0 : least; }
  [[nodiscard]] bool holds(uint32_t count) const { return least <= count && count <= most; }

  // What is left after so many ticks, which must be at most `most`.
  [[nodiscard]] Counts after(uint32_t ticks) const {
    return {least > ticks ? least - ticks : 0, most > kMostCount ? most : most - ticks};
  }
};

// The numbers of ticks in which a node can finish. They end periodic, so they are stored as the start of the
// cycle and then, for each least count from 0 up, by how much the fewest ticks that reach it exceed it.
//
// `(?:ab)*` can finish in 0, 2, 4... ticks, so its row is {0, 0, 1}. The counts {3,4} fit, and {3,3} do not.
class Lengths {
 public:
  explicit Lengths(WordSpan row) : row_(row) {}

  static bool is_sound(WordSpan row) { return row.size() > 1 && row[0] < row.size() - 1; }

  // kNever if no text is long enough.
  [[nodiscard]] uint32_t excess(uint32_t least) const {
    const size_t size = row_.size() - 1;
    const uint32_t cycle = row_[0];
    return row_[1 + (least < size ? least : cycle + (least - cycle) % (size - cycle))];
  }

  [[nodiscard]] bool fit(Counts counts) const {
    const uint32_t more = excess(counts.due());
    return more != kNever && (counts.most > kMostCount || uint64_t{counts.least} + more <= counts.most);
  }

  [[nodiscard]] bool fit_after(Counts counts, uint32_t ticks) const {
    return ticks <= counts.most && fit(counts.after(ticks));
  }

  [[nodiscard]] WordSpan row() const { return row_; }

 private:
  WordSpan row_;
};

}  // namespace tokendex
