// A vocabulary's token trie, and the costly partial masks that all its indexes share. A JSON string's body is
// the same in every schema, so few requests ever walk the whole trie. No partial mask depends on which tokens
// are special.
//
// The strings of  a"[^"]*"  and  bb"[^"]*"c  lie at different nodes. Numbered from there, they are alike, so
// they have one description, and the second index finds what the first worked out.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "mask/partial_mask.hpp"
#include "program/program.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

// All of a program that the frame's partial mask depends on, numbered from the frame. Nothing if that is
// much, or holds an unordered rule.
std::optional<Words> describe(const Program& program, const Frame& frame);

class SharedMaskCache {
 public:
  explicit SharedMaskCache(TokenTexts texts)
      : vocabulary_(std::move(texts)), shared_(std::make_shared<Shared>()) {}
  // It shares the other's trie and partial masks, and has only these special tokens.
  SharedMaskCache(const SharedMaskCache& other, WordSpan special)
      : vocabulary_(other.vocabulary_, special), shared_(other.shared_) {}

  [[nodiscard]] const TokenTrie& vocabulary() const { return vocabulary_; }

  PartialMaskPtr find(const Words& description);
  // Makes room by dropping the partial masks that were used longest ago.
  void insert(Words description, PartialMaskPtr partial);
  // How many partial masks were ever inserted, other than by `load`.
  [[nodiscard]] uint64_t learnt() const;

  [[nodiscard]] Words store() const;
  // Adds what `store` gave. Throws FormatError, and adds nothing, if a number is out of bounds.
  void load(ByteSpan data);

 private:
  struct Entry {
    PartialMaskPtr partial;
    size_t bytes = 0;
    uint64_t used = 0;
  };

  // Most descriptions begin alike, and few have the same length.
  struct ShorterFirst {
    bool operator()(const Words& first, const Words& second) const {
      return first.size() != second.size() ? first.size() < second.size() : first < second;
    }
  };

  struct Shared {
    std::map<Words, Entry, ShorterFirst> entries;
    size_t bytes = 0;
    uint64_t clock = 0;
    uint64_t learnt = 0;
  };

  void keep(Words description, PartialMaskPtr partial, bool is_new);

  TokenTrie vocabulary_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace tokendex
