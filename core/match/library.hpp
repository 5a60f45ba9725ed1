// A vocabulary's lexicon, and the costly pieces that all its indexes share. A JSON string's body is the same
// in every schema, so few requests ever walk the whole trie. No piece depends on which tokens are special.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/lexicon.hpp"
#include "base/program.hpp"
#include "match/comma_tokens.hpp"
#include "match/piece.hpp"

namespace tokendex {

// All of a program that the frame's piece depends on, numbered from the frame. Nothing if that is much, or
// holds an unordered rule.
std::optional<Words> describe(const Program& program, const Frame& frame);

class Library {
 public:
  explicit Library(TokenTexts texts) : lexicon_(std::move(texts)), shared_(std::make_shared<Shared>()) {}
  // It shares the other's trie and pieces, and has only these special tokens.
  Library(const Library& other, WordSpan special)
      : lexicon_(other.lexicon_, special), shared_(other.shared_) {}

  [[nodiscard]] const Lexicon& lexicon() const { return lexicon_; }
  const CommaTokens& comma_tokens();

  PiecePtr find(const Words& description);
  // Makes room by dropping the pieces that were used longest ago.
  void insert(Words description, PiecePtr piece);
  // How many pieces were ever inserted, other than by `load`.
  [[nodiscard]] uint64_t learnt() const;

  [[nodiscard]] Words store() const;
  // Adds what `store` gave. Throws FormatError, and adds nothing, if a number is out of bounds.
  void load(ByteSpan data);

 private:
  struct Entry {
    PiecePtr piece;
    size_t bytes = 0;
    uint64_t used = 0;
  };

  struct Shared {
    std::optional<CommaTokens> comma_tokens;
    std::map<Words, Entry> entries;
    size_t bytes = 0;
    uint64_t clock = 0;
    uint64_t learnt = 0;
  };

  void keep(Words description, PiecePtr piece, bool is_new);

  Lexicon lexicon_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace tokendex
