// An unordered rule reads its members in any order. A decision diagram says which may stand together.
//
// With  a  required and  b  optional, it is  0 -a-> 1 ,  1 -b-> 2 ,  1 -no b-> 2 , and an ending at 2. Once
// b  is taken, one path agrees with it, and that needs  a . So only  a  can come, and its bytes are due.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/hash.hpp"
#include "base/words.hpp"
#include "base/work_limit.hpp"
#include "program/counts.hpp"

namespace tokendex {

// A set of members is whole if a path from state 0 to an ending agrees with it. Each path meets each key
// once.
struct Diagram {
  static constexpr uint32_t kRepeatable = UINT32_MAX;  // In place of a key.

  // A text has at most one member of each key. Those of one key differ in what follows it.
  struct Member {
    uint32_t key;
    uint32_t next;   // The node at which it goes on once it is taken.
    uint32_t bytes;  // Of its shortest text, or kNever.
  };
  // It agrees with the sets that have the member or, if that is absent, have none of its key.
  struct Arc {
    uint32_t from;
    uint32_t to;
    uint32_t member;
    uint32_t is_absent;
  };
  // It agrees with the sets that have so many of this repeatable member, which may be kNever, and no other.
  struct Ending {
    uint32_t state = 0;
    uint32_t member = kNever;
    Counts counts;
  };

  // The member comes only after one of this key. Every whole set has that key, and no chain of these is a
  // cycle, so they change the order of a text's members and never which sets it can reach.
  struct Precedence {
    uint32_t key;
    uint32_t member;
  };

  std::vector<Member> members;
  std::vector<Arc> arcs;  // By where they start. Each leads to a higher state.
  std::vector<Ending> endings;
  uint32_t separator_bytes = kNever;
  std::vector<Precedence> precedences{};

  // All but the precedences, which a program stores apart. Only a sound diagram may be used.
  static Diagram read(Reader& reader);
  void write(Words& words) const;

  [[nodiscard]] bool is_sound() const;
  [[nodiscard]] size_t bytes() const;
};

// The members from `first` to before `stop`. A node that is on the way to one of them has that as its row.
struct MemberRange {
  uint32_t first;
  uint32_t stop;

  static bool is_row(WordSpan row) { return row.size() == 3; }
  static MemberRange of(WordSpan row) { return {row[1], row[2]}; }
  [[nodiscard]] Words row() const { return {0, first, stop}; }
};

class Taken;
using TakenPtr = std::shared_ptr<const Taken>;

// The members that a text has so far, and what they leave open. Immutable.
class Taken {
 public:
  // None yet.
  explicit Taken(const Diagram& diagram);
  // It stands for every set at once: it is whole, allows each member, and never changes.
  static TakenPtr any(const Diagram& diagram);

  [[nodiscard]] Hash hash() const { return hash_; }
  [[nodiscard]] bool is_whole() const { return due_bytes_ == 0; }
  // The fewest that make it whole, each member with its separator.
  [[nodiscard]] uint32_t due_bytes() const { return due_bytes_; }
  // No member that can come next leaves more, its own included.
  [[nodiscard]] uint32_t most_due_bytes() const { return most_due_bytes_; }

  // Whether one of them can come next.
  [[nodiscard]] bool allows(MemberRange range) const {
    const uint32_t stop = std::min(range.stop, member_count_);
    const uint32_t first = std::min(range.first, stop);
    charge((stop - first) / 256);
    return std::ranges::any_of(through().subspan(first, stop - first),
                               [](uint32_t bytes) { return bytes != kNever; });
  }
  // By how much the fewest bytes that make it whole by way of one of them exceed the shortest of them.
  [[nodiscard]] uint32_t excess(const Diagram& diagram, MemberRange range) const;

  // It must allow the member. Null if that changes nothing.
  [[nodiscard]] TakenPtr with(const Diagram& diagram, uint32_t member) const;
  // What allows exactly the texts that either does. Null unless they differ in the members of one key alone.
  [[nodiscard]] TakenPtr united(const Diagram& diagram, const Taken& other) const;

 private:
  // A bit for each member. A key has several where its value matched several.
  [[nodiscard]] WordSpan members() const { return WordSpan(words_).first(bit_words_); }
  [[nodiscard]] WordSpan keys() const { return WordSpan(words_).subspan(bit_words_, bit_words_); }
  // [member] -> the fewest bytes to the end if it comes next, or kNever
  [[nodiscard]] WordSpan through() const { return WordSpan(words_).last(member_count_); }
  // The same if no member had to wait for another.
  std::span<uint32_t> unordered_through() {
    return std::span(words_).subspan(size_t{2} * bit_words_, member_count_);
  }

  void evaluate(const Diagram& diagram);
  void evaluate_after(const Diagram& diagram, uint32_t member);
  void apply_precedences(const Diagram& diagram);
  [[nodiscard]] uint64_t arc_bytes(const Diagram& diagram, const Diagram::Arc& arc) const;
  [[nodiscard]] uint64_t repeat_bytes(const Diagram& diagram, const Diagram::Ending& ending,
                                      uint32_t more) const;

  uint32_t member_count_;
  uint32_t bit_words_;
  Words words_;  // Those four, as each key of a text copies them.
  bool has_independent_keys_;
  bool is_any_ = false;
  uint32_t repeated_ = kNever;
  uint32_t repeats_ = 0;  // It stops rising where no ending tells the difference.
  uint32_t due_bytes_ = 0;
  uint32_t most_due_bytes_ = 0;
  Hash hash_;
};

}  // namespace tokendex
