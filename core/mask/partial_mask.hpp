// A partial mask is what one frame makes of the vocabulary, whatever lies below it: the tokens that stay
// inside the frame, and the places in the trie at which others leave it. A mask is the union of a few.
//
// Inside a JSON string, with the tokens  ab  c"  ",  "}  and a line feed:
//   stay inside:  ab  c"
//   exits:        ",  with  ,  left, and  "}  with  }  left
//   forbidden:    the line feed
// The caller then judges only what is left, so one partial mask serves every schema.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include "base/hash.hpp"
#include "program/counts.hpp"
#include "program/diagram.hpp"
#include "vocabulary/token_set.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

// The frame has returned, after so many ticks, and its caller is to read the byte that leads to the node.
// In an unordered rule, ticks above 0 say instead that it has come to take the member of that number less 1.
struct Exit {
  TrieIndex node;
  uint32_t ticks;
  uint8_t byte;
};

// Exits as words: their hash, their most ticks, and then two words for each, in the order of their bytes. No
// exits take no words.
class Exits {
 public:
  Exits() = default;
  explicit Exits(WordSpan words) : words_(words) {}
  static Words pack(std::vector<Exit> exits);
  static bool is_sound(WordSpan words, const Trie& trie);

  [[nodiscard]] bool empty() const { return words_.empty(); }
  [[nodiscard]] WordSpan words() const { return words_; }
  [[nodiscard]] Hash hash() const {
    return {uint64_t{words_[0]} << 32 | words_[1], uint64_t{words_[2]} << 32 | words_[3]};
  }
  [[nodiscard]] uint32_t most_ticks() const { return words_[4]; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t place = 0; place < size(); ++place) visit(at(place));
  }

  template <class Visit>
  void for_each_between(uint8_t first, uint8_t last, Visit visit) const {
    const auto places = std::views::iota(uint32_t{0}, size());
    auto place = std::ranges::partition_point(places, [&](uint32_t each) { return at(each).byte < first; });
    for (; place != places.end() && at(*place).byte <= last; ++place) visit(at(*place));
  }

 private:
  static constexpr size_t kHeader = 5;

  [[nodiscard]] uint32_t size() const {
    return empty() ? 0 : static_cast<uint32_t>((words_.size() - kHeader) / 2);
  }
  [[nodiscard]] Exit at(size_t place) const {
    const WordSpan words = words_.subspan(kHeader + 2 * place, 2);
    return {words[0], words[1] >> 8, static_cast<uint8_t>(words[1])};
  }

  WordSpan words_;
};

// What is left to read of the tokens: all of them, or what follows those exits whose ticks lie in the window.
struct Rest {
  Exits exits;
  Counts window;

  // What the exits leave of the tokens, for a frame with these counts. Far from a bound all counts are alike.
  static Rest after(Exits exits, Counts counts) {
    return {exits, {counts.least, std::min(counts.most, exits.most_ticks())}};
  }
  [[nodiscard]] bool is_whole() const { return exits.empty(); }
  [[nodiscard]] Hash hash() const {
    return is_whole() ? Hash{} : exits.hash().with(window.least, window.most);
  }
};

// Tokens of a counted or unordered frame that are allowed or not by the same test.
struct Group {
  TokenSet tokens;
  WordSpan lengths;  // Of the node at which they leave the frame.
  uint32_t ticks;    // In a partial mask `by_characters`, those beyond a token's characters, modulo 2^32.
  uint32_t most_characters;  // 0 in any other partial mask.
};

// An array of a pool, which pool.hpp describes, and the three that the record begins with.
inline WordSpan array_at(WordSpan pool, uint32_t position) {
  return pool.subspan(position + 1, pool[position]);
}
inline TokenSet tokens_at(WordSpan pool, WordSpan record) {
  return {array_at(pool, record[0]), array_at(pool, record[1]), array_at(pool, record[2])};
}

// Groups as they lie in a pool. The record of each is its tokens, lengths, ticks and most characters.
struct Groups {
  static constexpr size_t kRecordWords = 6;

  WordSpan pool;
  WordSpan records;

  [[nodiscard]] bool empty() const { return records.empty(); }
  [[nodiscard]] size_t size() const { return records.size() / kRecordWords; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (WordSpan rest = records; !rest.empty(); rest = rest.subspan(kRecordWords))
      visit(Group{tokens_at(pool, rest), array_at(pool, rest[3]), rest[4], rest[5]});
  }

  // Those that the counts or the members allow.
  void write(MaskWriter& mask, Counts counts, bool by_characters, const TokenTrie& vocabulary) const;
  void write(MaskWriter& mask, const Taken& taken) const;
};

// It views words that others own.
struct PartialMask {
  TokenSet tokens;  // All that stay inside, if the counts allow.
  Groups groups;    // The same again, if the frame is counted or unordered.
  Exits exits;
  uint32_t reach = 0;             // A counter with so many ticks left, and none due, forbids no token.
  uint32_t completion_bytes = 0;  // So many finish the frame after any of the tokens, what is due aside.
  bool by_characters = false;

  void write(MaskWriter& mask, Counts counts, const TokenTrie& vocabulary) const {
    if (groups.empty() || (counts.least == 0 && counts.most >= reach)) {
      mask.add(tokens);
    } else {
      groups.write(mask, counts, by_characters, vocabulary);
    }
  }
  void write(MaskWriter& mask, const Taken& taken) const { groups.write(mask, taken); }
};

// A partial mask with the owners of what it views. A move keeps the views valid.
struct OwnedMask : PartialMask {
  std::vector<Words> arrays{};
  std::shared_ptr<const void> lender{};

  [[nodiscard]] size_t bytes() const;
};
using PartialMaskPtr = std::shared_ptr<const OwnedMask>;

}  // namespace tokendex
