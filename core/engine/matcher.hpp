// One generation. A matcher is a value, and its copies share their history. The index keeps nothing of it.
//
// The history is the tokens, with a state after every few and after each slow step. A rollback repeats the
// quick steps since such a state.
// After 25 quick steps there are states at 0, 11 and 22. To undo 5, it repeats the 9 after the 11th.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/index.hpp"

namespace tokendex {

class Matcher {
 public:
  // The index must outlive it.
  Matcher(Index& index, StatePtr state, TokenBudget budget);

  [[nodiscard]] const Index& index() const { return *index_; }
  [[nodiscard]] const StatePtr& state() const { return state_; }
  [[nodiscard]] uint64_t count() const { return checkpoint_->count + recent_.size; }
  [[nodiscard]] std::vector<TokenId> tokens() const;

  [[nodiscard]] TokenBudget budget() const { return checkpoint_->budget.after(recent_.size); }

  void fill(Mask mask) const { index_->fill(state_, budget(), mask); }
  void fill_without_budget(Mask mask) const { index_->fill(state_, {}, mask); }
  // False, and nothing changes, if the token is not allowed.
  bool advance(int64_t token);
  // The same, once `Index::next` has said where it leads.
  void move_to(StatePtr after, TokenId token, bool is_quick);
  // At most `count` tokens.
  [[nodiscard]] Matcher before(uint64_t tokens) const;
  // Whether, on the way here, the budget forbade a token that the index allows.
  [[nodiscard]] bool was_cut() const;

 private:
  enum class Cut : uint8_t { kUnknown, kNo, kYes };

  struct Stretch {
    std::array<TokenId, 11> ids{};
    uint32_t size = 0;

    [[nodiscard]] std::span<const TokenId> tokens() const { return std::span(ids).first(size); }
  };

  struct Checkpoint {
    StatePtr state;
    TokenBudget budget;
    std::shared_ptr<const Checkpoint> previous;
    Stretch since_previous;
    uint64_t count = 0;
    mutable std::atomic<Cut> cut = Cut::kUnknown;  // Few ask, so it is worked out then.

    ~Checkpoint();
  };
  using CheckpointPtr = std::shared_ptr<const Checkpoint>;

  Matcher(Index& index, const CheckpointPtr& checkpoint)
      : index_(&index), checkpoint_(checkpoint), state_(checkpoint->state) {}

  void add_checkpoint();
  [[nodiscard]] bool is_cut_along(const CheckpointPtr& from, const Stretch& stretch) const;

  Index* index_;
  CheckpointPtr checkpoint_;
  StatePtr state_;
  Stretch recent_;  // Since the checkpoint.
};

}  // namespace tokendex
