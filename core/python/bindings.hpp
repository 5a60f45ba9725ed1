// The module tokendex._core. Only its Matcher and fill_bitmasks are public.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>

#include "match/index.hpp"
#include "match/state_numbers.hpp"

namespace tokendex {

namespace nb = nanobind;

struct NumberedIndex {
  explicit NumberedIndex(std::shared_ptr<Index> made) : index(std::move(made)), numbers(*index) {}

  // Raises ValueError if it is no state.
  StatePtr state(nb::handle number);

  std::shared_ptr<Index> index;
  StateNumbers numbers;
};

void bind_index(nb::module_& module);
void bind_annotations(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_matcher(nb::module_& module);
void bind_scores(nb::module_& module);

}  // namespace tokendex
