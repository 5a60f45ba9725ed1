#include "match/matcher.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/threads.hpp"

namespace tokendex {

Matcher::Step::~Step() { release_link(std::move(previous)); }

Matcher::Matcher(Index& index, StatePtr state, Allowance allowance) : index_(&index) {
  auto first = std::make_shared<Step>();
  first->state = std::move(state);
  first->allowance = std::move(allowance);
  first->cut = Cut::kNo;
  step_ = std::move(first);
}

std::vector<TokenId> Matcher::tokens() const {
  std::vector<TokenId> tokens(step_->count);
  for (const Step* step = step_.get(); step->previous; step = step->previous.get()) {
    tokens[step->count - 1] = step->token;
  }
  return tokens;
}

std::optional<Matcher> Matcher::after(int64_t token) const {
  std::optional state = index_->next(step_->state, step_->allowance, token);
  if (!state) return std::nullopt;
  auto step = std::make_shared<Step>();
  step->state = std::move(*state);
  step->allowance = step_->allowance.after_one();
  step->previous = step_;
  step->count = step_->count + 1;
  step->token = static_cast<TokenId>(token);
  return Matcher(*index_, std::move(step));
}

Matcher Matcher::before(uint64_t tokens) const {
  const std::shared_ptr<const Step>* step = &step_;
  for (; tokens > 0; --tokens) step = &(*step)->previous;
  return {*index_, *step};
}

bool Matcher::was_cut() const {
  if (!step_->allowance.is_bounded()) return false;
  std::vector<const Step*> unknown;
  const Step* known = step_.get();
  for (; known->cut == Cut::kUnknown; known = known->previous.get()) unknown.push_back(known);
  bool is_cut = known->cut == Cut::kYes;
  Words free(index_->lexicon().mask_words());
  Words bounded(free.size());
  for (const Step* step : std::views::reverse(unknown)) {
    if (!is_cut) {
      index_->fill(step->previous->state, {}, free);
      index_->fill(step->previous->state, step->previous->allowance, bounded);
      is_cut = free != bounded;
    }
    step->cut = is_cut ? Cut::kYes : Cut::kNo;
  }
  return is_cut;
}

}  // namespace tokendex
