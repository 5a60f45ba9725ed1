// What a compile, or one step of a generation, may spend. Work is counted, never timed.
//
// Each loop that an input can lengthen pays: to a limit that it holds or, by `charge`, to the one that its
// thread works for. Paying is also when other threads get to run, and when a signal is served.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <exception>

#include "base/errors.hpp"

namespace tokendex {

class WorkLimit {
 public:
  // A unit of `Limits` is about a microsecond. The core counts in steps.
  static constexpr uint64_t kStepsPerUnit = 20;
  static constexpr uint64_t kMostUnits = uint64_t{1} << 54;

  // Ends an attempt that was given a fixed share of the limit.
  struct ShareSpent : std::exception {};

  // While one lives, its thread works for the limit.
  class Payer {
   public:
    explicit Payer(WorkLimit& limit);
    Payer(const Payer&) = delete;
    Payer& operator=(const Payer&) = delete;
    ~Payer();

   private:
    WorkLimit* outer_;
  };

  // That of a compile.
  explicit WorkLimit(uint64_t max_work = kMostUnits, uint64_t max_states = UINT32_MAX)
      : max_work_(std::min(max_work, kMostUnits)), max_states_(max_states), end_(max_work_ * kStepsPerUnit) {}

  // That of a mask or a token, or of a task that may take as much as several.
  static WorkLimit of_step(uint64_t max_step_work, uint64_t times = 1) {
    WorkLimit limit(max_step_work);
    limit.is_of_step_ = true;
    limit.end_ *= times;
    limit.next_pause_ = kLongStep;
    return limit;
  }

  void spend(uint64_t steps) {
    spent_ += steps;
    if (spent_ > next_pause_) pause();
    if (spent_ > end_) exceed_work();
    if (spent_ > share_end_) throw ShareSpent();
  }

  void spend_on_sort(uint64_t items) { spend(items * std::bit_width(items) / 8); }

  [[nodiscard]] uint64_t units_spent() const { return spent_ / kStepsPerUnit; }

  void check_states(uint64_t count) const {
    if (count > max_states_) exceed_states();
  }

  void begin_share(uint64_t units) { share_end_ = spent_ + std::min(units, kMostUnits) * kStepsPerUnit; }
  void end_share() { share_end_ = UINT64_MAX; }

  // For a task that goes over many tokens, each of which may take all that a step may.
  static void begin_next_step();
  static void spend_for_thread(uint64_t steps);

 private:
  static constexpr uint64_t kLongWork = 1U << 15;
  static constexpr uint64_t kLongStep = 1U << 11;

  void pause();
  [[noreturn]] void exceed_work() const;
  [[noreturn]] void exceed_states() const;

  uint64_t max_work_;
  uint64_t max_states_;
  uint64_t end_;
  uint64_t spent_ = 0;
  uint64_t next_pause_ = kLongWork;
  uint64_t share_end_ = UINT64_MAX;
  bool is_of_step_ = false;
};

// Spends from the limit that this thread works for, if any. It may throw, so never call it under the lock.
inline void charge(uint64_t steps) {
  if (steps != 0) WorkLimit::spend_for_thread(steps);
}

}  // namespace tokendex
