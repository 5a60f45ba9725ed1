// What a compile may spend. Work is counted, never timed, so every machine refuses the same patterns.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include "base/errors.hpp"
#include "base/threads.hpp"

namespace tokendex {

class Budget {
 public:
  // A unit of `max_work` is about a microsecond. The core counts in steps, each of which holds at most
  // about 32 bytes.
  static constexpr uint64_t kStepsPerUnit = 20;
  static constexpr uint64_t kMostUnits = uint64_t{1} << 54;

  // Ends an attempt that was given a fixed share of the budget.
  struct ShareSpent : std::exception {};

  explicit Budget(uint64_t max_work = kMostUnits, uint64_t max_states = UINT32_MAX)
      : max_work_(std::min(max_work, kMostUnits)), max_states_(max_states) {}

  void spend(uint64_t steps) {
    spent_ += steps;
    if (spent_ > next_pause_) {
      next_pause_ = spent_ + kLongWork;
      begin_long_work();
    }
    if (spent_ > max_work_ * kStepsPerUnit) exceed("work", max_work_);
    if (spent_ > share_end_) throw ShareSpent();
  }

  void spend_on_sort(uint64_t items) { spend(items * std::bit_width(items) / 8); }

  [[nodiscard]] uint64_t units_spent() const { return spent_ / kStepsPerUnit; }

  void check_states(uint64_t count) const {
    if (count > max_states_) exceed("states", max_states_);
  }

  void begin_share(uint64_t units) { share_end_ = spent_ + std::min(units, kMostUnits) * kStepsPerUnit; }
  void end_share() { share_end_ = UINT64_MAX; }

 private:
  static constexpr uint64_t kLongWork = 1U << 15;

  [[noreturn]] static void exceed(const std::string& what, uint64_t limit) {
    const std::string more = std::to_string(4 * limit);
    throw LimitError("The pattern needs more " + what + " than the limit max_" + what + "=" +
                     std::to_string(limit) + " allows. Simplify it, or raise the limit: limits=Limits(max_" +
                     what + "=" + more + ") in Python, --max-" + what + " " + more + " on the command line.");
  }

  uint64_t max_work_;
  uint64_t max_states_;
  uint64_t spent_ = 0;
  uint64_t next_pause_ = kLongWork;
  uint64_t share_end_ = UINT64_MAX;
};

}  // namespace tokendex
