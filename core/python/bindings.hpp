// The module tokendex._core. Only its Matcher and fill_bitmasks are public.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "engine/index.hpp"
#include "engine/matcher.hpp"
#include "engine/state_numbers.hpp"
#include "python/gil.hpp"

namespace tokendex {

namespace nb = nanobind;

struct StepLimit {
  // A search goes over many states: for a match within a tight budget, a state's number or a long forced
  // text.
  static constexpr uint64_t kStepsPerSearch = 16;

  uint64_t max_step_work = WorkLimit::kMostUnits;

  template <class Work>
  auto step(Work work, uint64_t times = 1) const {
    WorkLimit limit = WorkLimit::of_step(max_step_work, times);
    return in_core(limit, work);
  }
  template <class Work>
  auto search(Work work) const {
    return step(work, kStepsPerSearch);
  }
};

// Its copies share all but the limit.
struct NumberedIndex {
  explicit NumberedIndex(std::shared_ptr<Index> made)
      : index(std::move(made)), numbers(std::make_shared<StateNumbers>(*index)) {}

  // Raises ValueError if it is no state.
  StatePtr state(nb::handle number);

  std::shared_ptr<Index> index;
  std::shared_ptr<StateNumbers> numbers;
  StepLimit limit;
};

// Each method works on a copy of `matcher` or of its state, and changes it only under the GIL. So threads
// that share one by mistake can do no harm.
struct Generation {
  nb::object owner;  // The tokendex.Index.
  std::shared_ptr<Index> index;
  StepLimit limit;
  int64_t first_state;
  std::optional<uint64_t> max_tokens;
  Matcher matcher;

  [[nodiscard]] size_t mask_words() const { return index->vocabulary().mask_words(); }
};

// Nothing for None. Raises TypeError if it is no matcher either.
std::optional<Generation> generation_of(nb::handle object);

void bind_index(nb::module_& module);
void bind_annotations(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_drafts(nb::module_& module);
void bind_matcher(nb::module_& module);
void bind_scores(nb::module_& module);

}  // namespace tokendex
