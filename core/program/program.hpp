// What a compile gives and an index stores: a network of automata over bytes that call one another.
// dump.hpp shows one.
//
// A compiled program has no dead end and no left recursion. A loaded one is only known to be in bounds, so
// nothing that runs it may rely on either to stay safe or to stop.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "base/byte_set.hpp"
#include "base/words.hpp"
#include "program/counts.hpp"
#include "program/diagram.hpp"

namespace tokendex {

using NodeId = uint32_t;
using RuleId = uint32_t;
// Row 0 can finish in any number of ticks. In an unordered rule, others are ranges.
using LengthsId = uint32_t;
// A state of an acyclic automaton that reads one character. It is shared by all edges that read the same set.
using SpellingId = uint32_t;

inline constexpr SpellingId kSpelt = 0;            // The character is complete.
inline constexpr SpellingId kFirstSpelling = 257;  // 1 + b reads the one byte b, and is not stored.

inline constexpr SpellingId spelling_of_byte(uint8_t byte) { return 1U + byte; }

// A guard is a spelling of one byte of JSON's punctuation that has a weight. A bracket that opens by a guard
// starts a uniqueness checker, and a comma or bracket that is a guard cannot follow a repeated item.
struct ByteRange {
  uint8_t first;
  uint8_t last;
  uint16_t weight;  // Of a guard: as how many bytes and tokens it counts. 0 for any other.
  SpellingId next;
};

enum class EdgeKind : uint8_t {
  kRead,     // The label is a SpellingId.
  kSkip,     // Reads nothing.
  kCall,     // The label is a position in `calls`. A call reads at least one byte before it returns.
  kSpecial,  // The label is a special token.
  kEos,      // The same for an EOS token, which is allowed only where the match ends with it.
  kTake,     // Reads nothing, and is the only edge of its node. The label is a member of an unordered rule.
  kTokens,   // Takes one token whole, whatever its text. The label is a position in `token_ranges`.
};

// Text tokens, by their ids.
struct TokenRange {
  TokenId first;
  TokenId last;

  [[nodiscard]] bool holds(TokenId token) const { return first <= token && token <= last; }
};

struct Edge {
  uint32_t packed;  // A label has the 28 bits that a token needs.
  NodeId target;

  static Edge of(EdgeKind kind, uint32_t label, NodeId target, bool ticks = false) {
    return {label << 4 | uint32_t{ticks} << 3 | static_cast<uint32_t>(kind), target};
  }
  bool operator==(const Edge&) const = default;
  [[nodiscard]] EdgeKind kind() const { return static_cast<EdgeKind>(packed & 7); }
  [[nodiscard]] bool takes_token() const {
    return kind() == EdgeKind::kSpecial || kind() == EdgeKind::kEos || kind() == EdgeKind::kTokens;
  }
  [[nodiscard]] bool ticks() const { return (packed & 8) != 0; }  // Whether it counts as one repeat.
  [[nodiscard]] uint32_t label() const { return packed >> 4; }
  [[nodiscard]] Edge relabelled(uint32_t label, NodeId to) const { return of(kind(), label, to, ticks()); }
};

struct Node {
  uint32_t first_edge;
  uint32_t shortest;  // The fewest bytes that finish its rule, ticks and other members aside.
  LengthsId lengths;
  uint32_t rule_and_accepts;

  [[nodiscard]] RuleId rule() const { return rule_and_accepts >> 1; }
  [[nodiscard]] bool accepts() const { return (rule_and_accepts & 1) != 0; }
};

struct Call {
  NodeId start = 0;
  Counts counts;
  // Its rule can begin with many bytes, so its partial masks are costly. A node that has such calls has them
  // first, and beside them only a skip to its other edges.
  uint32_t is_broad = 0;
};

struct Rule {
  ByteSet follow;       // At least the bytes that can come after it.
  uint32_t stride = 0;  // So many bytes are enough for a tick. 0 if the rule has no counter.
  uint32_t slack = 0;   // The greatest excess of its nodes' lengths.
  uint32_t diagram = kNever;

  [[nodiscard]] bool is_unordered() const { return diagram != kNever; }
};

// A place in a rule: the rest of a character, then a node, under the rule's counter or among its members.
// With a tally, a frame of an unordered rule stands for whichever members it has, and takes none.
struct Frame {
  NodeId node = 0;
  SpellingId spelling = kSpelt;
  Counts counts;
  TakenPtr taken{};  // Null before the first.

  [[nodiscard]] Hash taken_hash() const { return taken ? taken->hash() : Hash{}; }
  [[nodiscard]] auto key() const { return std::tuple(node, spelling, counts, taken_hash()); }
  bool operator==(const Frame& other) const { return node == other.node && key() == other.key(); }
};

class Spellings {
 public:
  static Spellings read(Reader& reader);
  void write(Words& words) const;

  // The ranges ascend, and lead to states that exist.
  SpellingId add(std::span<const ByteRange> ranges);
  [[nodiscard]] size_t bytes() const { return sizeof(ByteRange) * (ranges_.capacity() + firsts_.capacity()); }
  [[nodiscard]] uint32_t end() const { return kFirstSpelling + static_cast<uint32_t>(shortest_.size()); }

  [[nodiscard]] uint32_t shortest(SpellingId state) const {
    return state < kFirstSpelling ? uint32_t{state != kSpelt} : shortest_[state - kFirstSpelling];
  }

  [[nodiscard]] uint32_t heaviest_guard() const;

  template <class Visit>
  void for_each_range(SpellingId state, Visit visit) const {  // NOLINT(misc-no-recursion): `visit` may.
    if (state >= kFirstSpelling) {
      for (const ByteRange& range : stored(state)) visit(range);
    } else {
      const auto byte = static_cast<uint8_t>(state - 1);
      visit(ByteRange{byte, byte, 0, kSpelt});
    }
  }

  void add_first_bytes(SpellingId state, ByteSet& bytes) const {
    for_each_range(state, [&](const ByteRange& range) { bytes.add_range(range.first, range.last); });
  }

  // kNever if the state does not read the byte.
  [[nodiscard]] SpellingId next(SpellingId state, uint8_t byte) const {
    if (state < kFirstSpelling) return state == spelling_of_byte(byte) ? kSpelt : kNever;
    for (const ByteRange& range : stored(state)) {
      if (byte <= range.last) return byte >= range.first ? range.next : kNever;
    }
    return kNever;
  }

 private:
  [[nodiscard]] std::span<const ByteRange> stored(SpellingId state) const {
    const uint32_t first = firsts_[state - kFirstSpelling];
    return std::span(ranges_).subspan(first, firsts_[state - kFirstSpelling + 1] - first);
  }

  Words firsts_{0};
  std::vector<ByteRange> ranges_;
  Words shortest_;
};

class LengthsTable {
 public:
  static LengthsTable read(Reader& reader);
  void write(Words& words) const;

  LengthsId add(WordSpan row);
  [[nodiscard]] size_t bytes() const { return sizeof(uint32_t) * (rows_.capacity() + firsts_.capacity()); }
  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(firsts_.size() - 1); }
  Lengths operator[](LengthsId id) const {
    return Lengths(WordSpan(rows_).subspan(firsts_[id], firsts_[id + 1] - firsts_[id]));
  }

 private:
  Words firsts_{0, 2};
  Words rows_{0, 0};
};

struct Program {
  NodeId start = 0;
  std::vector<Node> nodes;  // And one more, which only ends the last one's edges.
  std::vector<Edge> edges;
  std::vector<Call> calls;
  std::vector<Rule> rules;
  Spellings spellings;
  LengthsTable lengths;
  std::vector<TokenRange> token_ranges;
  std::vector<Diagram> diagrams;
  std::vector<Taken> none_taken;  // [diagram]
  bool is_bytewise = false;       // Converted from version 1, where an edge is a byte and not a character.

  // Throws FormatError unless every number is in bounds.
  static Program read(Reader& reader, uint32_t token_count);
  void write(Words& words) const;

  [[nodiscard]] size_t bytes() const;  // About those that it holds in memory.
  [[nodiscard]] uint32_t node_count() const { return static_cast<uint32_t>(nodes.size() - 1); }
  [[nodiscard]] const Rule& rule_of(NodeId node) const { return rules[nodes[node].rule()]; }
  [[nodiscard]] std::span<const Edge> edges_of(NodeId node) const {
    const uint32_t first = nodes[node].first_edge;
    return std::span(edges).subspan(first, nodes[node + 1].first_edge - first);
  }

  void add_diagram(Diagram diagram);
  // These are for a node or a frame of an unordered rule.
  [[nodiscard]] const Diagram& diagram_of(NodeId node) const { return diagrams[rule_of(node).diagram]; }
  [[nodiscard]] const Taken& taken_in(const Frame& frame) const {
    return frame.taken ? *frame.taken : none_taken[rule_of(frame.node).diagram];
  }
  // Moves the frame past the member's key. False if the member cannot come.
  [[nodiscard]] bool take(Frame& frame, uint32_t member) const;

  [[nodiscard]] bool has_members(const Frame& frame) const {
    return rule_of(frame.node).is_unordered() && !frame.counts.is_tally();
  }
  [[nodiscard]] bool can_return(const Frame& frame) const {
    return frame.spelling == kSpelt && frame.counts.due() == 0 && nodes[frame.node].accepts() &&
           (!has_members(frame) || taken_in(frame).is_whole());
  }
  [[nodiscard]] bool must_return(const Frame& frame) const {
    return can_return(frame) && edges_of(frame.node).empty();
  }

  // Gives the counts after an edge of the frame's node. False if the rule could then not finish.
  [[nodiscard]] bool count(const Frame& frame, const Edge& edge, Counts& counts) const {
    counts = frame.counts;
    if (edge.ticks()) {
      if (counts.most == 0) return false;
      counts = counts.is_tally() ? Counts{counts.least + 1, kAnyBound} : counts.after(1);
    }
    const LengthsId row = nodes[edge.target].lengths;
    if (row == 0) return true;
    if (!rule_of(frame.node).is_unordered()) return lengths[row].fit(counts);
    return counts.is_tally() || taken_in(frame).allows(MemberRange::of(lengths[row].row()));
  }

  // So many bytes are enough to finish the frame's rule, and some byte always lowers the figure.
  [[nodiscard]] uint64_t completion_bytes(const Frame& frame) const;

  // At least the bytes that it can read.
  [[nodiscard]] ByteSet alphabet() const;
};

}  // namespace tokendex
