#include "base/budget.hpp"

#include <string>
#include <utility>

#include "base/threads.hpp"

namespace tokendex {
namespace {

thread_local Budget* paying = nullptr;

[[noreturn]] void refuse_compile(const std::string& what, uint64_t limit) {
  const std::string more = std::to_string(4 * limit);
  throw LimitError("The pattern\nneeds more " + what + " than the limit max_" + what + "=" +
                   std::to_string(limit) + " allows\nSimplify it\nlimits=Limits(max_" + what + "=" + more +
                   ") in Python, --max-" + what + " " + more + " on the command line");
}

}  // namespace

Budget::Payer::Payer(Budget& budget) : outer_(std::exchange(paying, &budget)) {}

Budget::Payer::~Payer() { paying = outer_; }

void Budget::spend_for_thread(uint64_t steps) {
  if (Budget* const budget = paying) budget->spend(steps);
}

void Budget::begin_next_step() {
  if (paying != nullptr) paying->end_ = paying->spent_ + paying->max_work_ * kStepsPerUnit;
}

void Budget::pause() {
  next_pause_ = spent_ + kLongWork;
  begin_long_work();
}

void Budget::exceed_work() const {
  if (!is_of_step_) refuse_compile("work", max_work_);
  throw LimitError("\nThis step needs more work than the limit max_step_work=" + std::to_string(max_work_) +
                   " allows. Mostly that is because the text can be read in very many ways, as under "
                   "`s ::= s s` or counted repeats within each other\nMake the pattern less ambiguous\n"
                   "limits=Limits(max_step_work=" +
                   std::to_string(4 * max_work_) + ") in Python");
}

void Budget::exceed_states() const { refuse_compile("states", max_states_); }

}  // namespace tokendex
