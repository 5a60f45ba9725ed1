#include "base/work_limit.hpp"

#include <string>
#include <utility>

#include "base/threads.hpp"

namespace tokendex {
namespace {

thread_local WorkLimit* paying = nullptr;

[[noreturn]] void refuse_compile(const std::string& what, uint64_t limit) {
  const std::string more = std::to_string(4 * limit);
  throw LimitError(
      {"The pattern",
       "needs more " + what + " than the limit max_" + what + "=" + std::to_string(limit) + " allows",
       "Simplify it",
       "limits=Limits(max_" + what + "=" + more + ") in Python, --max-" + what + " " + more +
           " on the command line"});
}

}  // namespace

WorkLimit::Payer::Payer(WorkLimit& limit) : outer_(std::exchange(paying, &limit)) {}

WorkLimit::Payer::~Payer() { paying = outer_; }

void WorkLimit::spend_for_thread(uint64_t steps) {
  if (WorkLimit* const limit = paying) limit->spend(steps);
}

void WorkLimit::begin_next_step() {
  if (paying != nullptr) paying->end_ = paying->spent_ + paying->max_work_ * kStepsPerUnit;
}

void WorkLimit::pause() {
  next_pause_ = spent_ + kLongWork;
  begin_long_work();
}

void WorkLimit::exceed_work() const {
  if (!is_of_step_) refuse_compile("work", max_work_);
  throw LimitError({"",
                    "This step needs more work than the limit max_step_work=" + std::to_string(max_work_) +
                        " allows. Mostly that is because the text can be read in very many ways, as under "
                        "`s ::= s s` or counted repeats within each other",
                    "Make the pattern less ambiguous",
                    "limits=Limits(max_step_work=" + std::to_string(4 * max_work_) + ") in Python"});
}

void WorkLimit::exceed_states() const { refuse_compile("states", max_states_); }

}  // namespace tokendex
