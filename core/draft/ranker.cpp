#include "draft/ranker.hpp"

#include <algorithm>
#include <cmath>

namespace tokendex {
namespace {

// Gives the row after the last feature's.
template <class Known>
size_t add_rows(const Known& known, size_t first_row, Weights::Row& sums) {
  for (size_t feature = 0; feature < Known::kCount; ++feature) {
    const Weights::Row& row = kWeights.inputs[first_row + known.features[feature]];
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = static_cast<int16_t>(sums[i] + row[i]);
    first_row += Known::kValues[feature];
  }
  return first_row;
}

}  // namespace

void rank(const Situation& situation, std::span<Option> options) {
  Weights::Row shared{};
  const size_t first_row = add_rows(situation, 0, shared);
  float best = -INFINITY;
  for (Option& option : options) {
    Weights::Row sums = shared;
    add_rows(option, first_row, sums);
    int32_t score = 0;
    for (size_t i = 0; i < sums.size(); ++i) score += std::max<int16_t>(sums[i], 0) * kWeights.output[i];
    option.chance = static_cast<float>(score) / (Weights::kUnit * Weights::kUnit);
    best = std::max(best, option.chance);
  }
  float total = 0;
  for (Option& option : options) total += option.chance = std::exp(option.chance - best);
  for (Option& option : options) option.chance /= total;
}

}  // namespace tokendex
