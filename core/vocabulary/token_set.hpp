// Sets of tokens, and the masks that are made of them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/words.hpp"

namespace tokendex {

using Mask = std::span<uint32_t>;

// A mask, which may be missing, less some tokens and with some more. It views words that others own.
struct TokenSet {
  WordSpan dense;
  WordSpan removed;
  WordSpan added;

  [[nodiscard]] bool empty() const { return dense.empty() && added.empty(); }
};

// Lists tokens while they are few, and then turns into a mask.
class TokenCollector {
 public:
  explicit TokenCollector(uint32_t mask_words) : mask_words_(mask_words) {}

  void add(TokenId token) {
    if (is_dense_) {
      set_bit(words_, token);
      return;
    }
    if (words_.empty()) words_.reserve(kFewTokens);
    words_.push_back(token);
    if (words_.size() > mask_words_ / 4) turn_dense();
  }

  void add(std::span<const TokenId> tokens) {
    if (!is_dense_ && words_.size() + tokens.size() > mask_words_ / 4) turn_dense();
    if (!is_dense_) {
      words_.insert(words_.end(), tokens.begin(), tokens.end());
      return;
    }
    const Mask mask(words_);
    for (const TokenId token : tokens) set_bit(mask, token);
  }
  void add(const TokenCollector& other);

  // Valid until more are added.
  [[nodiscard]] TokenSet view() const {
    return is_dense_ ? TokenSet{words_, {}, {}} : TokenSet{{}, {}, words_};
  }
  // Hands the words over to `owner`.
  TokenSet finish(std::vector<Words>& owner);

 private:
  static constexpr size_t kFewTokens = 14;

  void turn_dense();

  uint32_t mask_words_;
  bool is_dense_ = false;
  Words words_;
};

// False, and the mask is as it was, unless this processor has the instructions.
bool copy_by_vectors(Mask mask, WordSpan source);  // With no source, it writes zeros.
bool merge_by_vectors(Mask mask, uint32_t keep, WordSpan first, WordSpan second);

// Writes a union of sets. The first takes the place of what the mask held, so most masks take one pass.
class MaskWriter {
 public:
  explicit MaskWriter(Mask mask) : mask_(mask) {}

  void add(TokenId token) { set_bit(cleared(), token); }
  void add(const TokenSet& tokens) {
    if (!tokens.dense.empty()) add_dense(tokens);
    if (tokens.added.empty()) return;
    const Mask mask = cleared();
    for (const TokenId token : tokens.added) set_bit(mask, token);
  }
  void add_range(TokenId first, TokenId stop);
  void add_common(WordSpan first, WordSpan second);
  void restart() { is_stale_ = true; }
  Mask finish() { return cleared(); }

 private:
  Mask cleared() {
    if (is_stale_) clear();
    return mask_;
  }
  void clear();
  void add_dense(const TokenSet& tokens);

  Mask mask_;
  bool is_stale_ = true;
};

}  // namespace tokendex
