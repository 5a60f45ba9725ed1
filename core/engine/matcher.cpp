#include "engine/matcher.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/threads.hpp"
#include "base/work_limit.hpp"

namespace tokendex {

Matcher::Checkpoint::~Checkpoint() { release_link(std::move(previous)); }

Matcher::Matcher(Index& index, StatePtr state, TokenBudget budget)
    : index_(&index), state_(std::move(state)) {
  auto first = std::make_shared<Checkpoint>();
  first->state = state_;
  first->budget = std::move(budget);
  first->cut = Cut::kNo;
  checkpoint_ = std::move(first);
}

std::vector<TokenId> Matcher::tokens() const {
  std::vector<TokenId> tokens(count());
  auto end = std::ranges::copy_backward(recent_.tokens(), tokens.end()).out;
  for (const Checkpoint* each = checkpoint_.get(); each != nullptr; each = each->previous.get()) {
    end = std::ranges::copy_backward(each->since_previous.tokens(), end).out;
  }
  return tokens;
}

bool Matcher::advance(int64_t token) {
  bool is_quick = true;
  std::optional after = index_->next(state_, budget(), token, is_quick);
  if (after) move_to(std::move(*after), static_cast<TokenId>(token), is_quick);
  return after.has_value();
}

void Matcher::move_to(StatePtr after, TokenId token, bool is_quick) {
  state_ = std::move(after);
  recent_.ids[recent_.size++] = token;
  if (!is_quick || recent_.size == recent_.ids.size()) add_checkpoint();
}

void Matcher::add_checkpoint() {
  auto next = std::make_shared<Checkpoint>();
  next->state = state_;
  next->budget = budget();
  next->count = count();
  next->previous = std::move(checkpoint_);
  next->since_previous = std::exchange(recent_, {});
  checkpoint_ = std::move(next);
}

Matcher Matcher::before(uint64_t tokens) const {
  const uint64_t wanted = count() - tokens;
  const CheckpointPtr* from = &checkpoint_;
  const Stretch* stretch = &recent_;
  for (; (*from)->count > wanted; from = &(*from)->previous) stretch = &(*from)->since_previous;
  Matcher matcher(*index_, *from);
  for (const TokenId token : stretch->tokens().first(wanted - (*from)->count)) matcher.advance(token);
  return matcher;
}

bool Matcher::is_cut_along(const CheckpointPtr& from, const Stretch& stretch) const {
  Matcher matcher(*index_, from);
  Words free(index_->vocabulary().mask_words());
  Words bounded(free.size());
  return std::ranges::any_of(stretch.tokens(), [&](TokenId token) {
    WorkLimit::begin_next_step();
    matcher.fill_without_budget(free);
    WorkLimit::begin_next_step();
    matcher.fill(bounded);
    matcher.advance(token);
    return free != bounded;
  });
}

bool Matcher::was_cut() const {
  if (!checkpoint_->budget.is_bounded()) return false;
  std::vector<const Checkpoint*> unknown;
  const Checkpoint* known = checkpoint_.get();
  for (; known->cut == Cut::kUnknown; known = known->previous.get()) unknown.push_back(known);
  bool is_cut = known->cut == Cut::kYes;
  for (const Checkpoint* each : std::views::reverse(unknown)) {
    is_cut = is_cut || is_cut_along(each->previous, each->since_previous);
    each->cut = is_cut ? Cut::kYes : Cut::kNo;
  }
  return is_cut || is_cut_along(checkpoint_, recent_);
}

}  // namespace tokendex
