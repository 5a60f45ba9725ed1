// A program and a vocabulary: which tokens a state allows, and where each leads. Any thread may ask.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "budget/shortest_completion.hpp"
#include "budget/token_budget.hpp"
#include "mask/gatherer.hpp"
#include "mask/shared_mask_cache.hpp"
#include "unique/state.hpp"

namespace tokendex {

class Index {
 public:
  // With no `memo_bytes`, the memos get a size that suits the program.
  Index(std::shared_ptr<SharedMaskCache> mask_cache, Program program, std::vector<TokenId> eos,
        StoredMasks stored = {}, std::optional<size_t> memo_bytes = std::nullopt);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const TokenTrie& vocabulary() const { return mask_cache_->vocabulary(); }
  [[nodiscard]] WordSpan eos() const { return eos_; }
  [[nodiscard]] const StatePtr& start() const { return start_; }
  [[nodiscard]] bool spells_all() const { return completions_.spells_all(); }
  [[nodiscard]] bool spells_bytes() const { return completions_.spells_bytes(); }
  [[nodiscard]] bool has_guards() const { return has_guards_; }
  // It holds no more, unless a single partial mask is larger than its memo.
  [[nodiscard]] size_t most_bytes() const { return own_bytes_ + memo_bytes_; }
  [[nodiscard]] size_t learnt_bytes() const {
    return gatherer_.learnt_bytes() + completions_.bytes() + paths_.bytes();
  }
  MaskGatherer& gatherer() { return gatherer_; }

  // The mask has the token trie's `mask_words`.
  void fill(const StatePtr& state, const TokenBudget& budget, Mask mask);
  // Nothing if the token is not allowed. It clears `is_quick` if the step took more than a few threads.
  std::optional<StatePtr> next(const StatePtr& state, const TokenBudget& budget, int64_t token,
                               bool& is_quick);
  // Null if the tokens can finish no match after these bytes.
  StatePtr after_bytes(const State& state, ByteSpan bytes);
  // Nothing if the bytes cannot be read. What it gives may still be unable to finish.
  std::optional<State> read(const State& state, ByteSpan bytes) {
    bool is_quick = true;
    return read(state, bytes, is_quick);
  }
  // The same for a token that is no EOS: by its text, and by the edges that take it whole.
  std::optional<State> after_token(const State& state, TokenId token);
  // How many finish a match from the state, the EOS aside, or kNever.
  uint32_t completion_tokens(const State& state);

  // The smallest budget that the state can do with, or kNever. A search may find a smaller one.
  uint32_t least_tokens(const StatePtr& state, bool search = false);
  // Nothing if no match fits.
  std::optional<TokenBudget> budget(const StatePtr& state, uint64_t tokens);

 private:
  std::shared_ptr<const TokenPath> path(const State& state);
  [[nodiscard]] bool may_repeat(const State& state) const;
  bool fits(const State& state, uint32_t most_tokens);
  std::vector<State> ways(const State& state, TokenId token);
  std::optional<State> after_token_within(const State& state, TokenId token, uint32_t room, bool& is_quick);
  std::optional<State> read(const State& state, ByteSpan bytes, bool& is_quick);
  uint32_t completion_tokens_of_reading(const State& state);
  void write_readings(const State& state, uint32_t room, MaskWriter& mask);
  void forbid_repeats(const State& state, uint32_t room, Mask mask);
  void write_text(const Stack& state, uint32_t room, MaskWriter& mask);
  bool write_around_block(const Stack& state, uint32_t room, MaskWriter& mask);
  void write_whole_tokens(const Stack& state, uint32_t room, MaskWriter& mask);
  bool ends_with(const Stack& state, TokenId eos);

  std::shared_ptr<SharedMaskCache> mask_cache_;
  Program program_;
  std::vector<TokenId> eos_;
  bool takes_whole_tokens_;
  bool has_guards_;
  size_t own_bytes_;
  size_t memo_bytes_;
  StatePtr start_;
  MaskGatherer gatherer_;
  Completions completions_;
  Memo<TokenPath> paths_;
};

}  // namespace tokendex
