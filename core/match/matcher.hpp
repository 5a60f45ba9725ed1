// One generation. A matcher is a value: a step gives another, which shares the history. So a copy costs
// nothing, and the index keeps nothing of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "match/index.hpp"

namespace tokendex {

class Matcher {
 public:
  // The index must outlive it.
  Matcher(Index& index, StatePtr state, Allowance allowance);

  [[nodiscard]] const StatePtr& state() const { return step_->state; }
  [[nodiscard]] uint64_t count() const { return step_->count; }
  [[nodiscard]] std::vector<TokenId> tokens() const;

  void fill(Mask mask) const { index_->fill(step_->state, step_->allowance, mask); }
  // Nothing if the token is not allowed.
  [[nodiscard]] std::optional<Matcher> after(int64_t token) const;
  // At most `count` tokens.
  [[nodiscard]] Matcher before(uint64_t tokens) const;
  // Whether, on the way here, the allowance forbade a token that the index allows.
  [[nodiscard]] bool was_cut() const;

 private:
  enum class Cut : uint8_t { kUnknown, kNo, kYes };

  struct Step {
    StatePtr state;
    Allowance allowance;
    std::shared_ptr<const Step> previous;
    uint64_t count = 0;
    TokenId token = 0;
    mutable std::atomic<Cut> cut = Cut::kUnknown;  // Few ask, so it is worked out then.

    Step() = default;
    Step(const Step&) = delete;
    Step(Step&&) = delete;
    Step& operator=(const Step&) = delete;
    Step& operator=(Step&&) = delete;
    ~Step();
  };

  Matcher(Index& index, std::shared_ptr<const Step> step) : index_(&index), step_(std::move(step)) {}

  Index* index_;
  std::shared_ptr<const Step> step_;
};

}  // namespace tokendex
