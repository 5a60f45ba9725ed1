#include "mask/narrow_walk.hpp"

#include <algorithm>

#include "base/work_limit.hpp"
#include "mask/collector.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kMostDepth = 64;  // Of the recursion.
constexpr int kWideRange = 20;
constexpr uint32_t kManyTokens = 16000;  // Below a node.
constexpr size_t kFewChildren = 12;

// A thread whose stack lies in the recursion.
struct Place {
  Frame frame;
  const Place* below;
};

// NOLINTBEGIN(misc-no-recursion): kMostDepth bounds it.

// The two kinds of places at which a walk goes on. `between` visits those whose byte is in a range.
struct Children {
  const Trie& trie;
  TrieIndex parent;

  template <class Visit>
  void between(uint8_t first, uint8_t last, Visit visit) const {
    for (const TrieIndex node : trie.children_between(parent, first, last)) visit(node);
  }
};

struct ExitsInWindow {
  const Rest& rest;

  template <class Visit>
  void between(uint8_t first, uint8_t last, Visit visit) const {
    rest.exits.for_each_between(first, last, [&](const Exit& exit) {
      if (rest.window.holds(exit.ticks)) visit(exit.node);
    });
  }
};

class NarrowWalk {
 public:
  NarrowWalk(const Program& program, const TokenTrie& vocabulary, const Frame& frame, uint32_t most_work)
      : program_(program),
        subtrees_(vocabulary.table().subtrees()),
        trie_(vocabulary.trie()),
        start_{frame, nullptr},
        collector_(program, vocabulary, frame, false),
        most_work_(most_work) {}

  std::optional<OwnedMask> walk(const Rest& rest) {
    if (rest.is_whole()) {
      follow(start_, Children{trie_, Trie::kRoot}, Trie::kRoot);
    } else {
      follow(start_, ExitsInWindow{rest}, Trie::kRoot);
    }
    return has_given_up() ? std::nullopt : std::optional(collector_.finish(completion_bytes_));
  }

  [[nodiscard]] uint32_t work() const { return work_; }

 private:
  [[nodiscard]] bool has_given_up() const {
    return is_broad_ || work_ + collector_.exit_count() > most_work_;
  }

  // Follows each way on from the place. `returns_at` is the node at which its frame may return, or the root
  // if that has read nothing yet.
  template <class Branches>
  void follow(const Place& place, const Branches& branches, TrieIndex returns_at) {
    is_broad_ |= depth_ == kMostDepth;
    if (has_given_up()) return;
    ++depth_;
    if (place.frame.spelling != kSpelt) {
      read(place.frame.spelling, place, branches);
    } else {
      for (const Edge& edge : program_.edges_of(place.frame.node))
        follow_edge(place, edge, branches, returns_at);
    }
    if (returns_at != Trie::kRoot && program_.can_return(place.frame)) {
      if (place.below != nullptr) {
        follow(*place.below, branches, returns_at);
      } else {
        collector_.add_exits(returns_at, place.frame.counts.least);
      }
    }
    --depth_;
  }

  template <class Branches>
  void follow_edge(const Place& place, const Edge& edge, const Branches& branches, TrieIndex returns_at) {
    ++work_;
    Place after{{edge.target, kSpelt, {}, place.frame.taken}, place.below};
    if (!program_.count(place.frame, edge, after.frame.counts)) return;
    if (edge.kind() == EdgeKind::kRead) {
      read(edge.label(), after, branches);
    } else if (edge.kind() == EdgeKind::kSkip) {
      follow(after, branches, Trie::kRoot);  // A node accepts if one that it skips to does.
    } else if (edge.kind() == EdgeKind::kCall) {
      const Call& call = program_.calls[edge.label()];
      follow({{call.start, kSpelt, call.counts}, &after}, branches, Trie::kRoot);
    } else if (edge.kind() == EdgeKind::kTake && program_.take(after.frame, edge.label())) {
      follow(after, branches, returns_at);
    }
  }

  void read(SpellingId spelling, Place after, const ExitsInWindow& exits) {
    program_.spellings.for_each_range(spelling,
                                      [&](const ByteRange& range) { read_range(range, after, exits); });
  }

  void read(SpellingId spelling, Place after, const Children& branches) {
    const auto children = trie_.children(branches.parent);
    if (spelling >= kFirstSpelling && children.size() <= kFewChildren) {
      for (const TrieIndex node : children) {
        after.frame.spelling = program_.spellings.next(spelling, trie_.byte(node));
        if (after.frame.spelling != kNever) arrive(node, after);
      }
      return;
    }
    program_.spellings.for_each_range(spelling, [&](const ByteRange& range) {
      is_broad_ |= range.last - range.first >= kWideRange &&
                   (branches.parent == Trie::kRoot || subtrees_[branches.parent].token_count > kManyTokens);
      read_range(range, after, branches);
    });
  }

  template <class Branches>
  void read_range(const ByteRange& range, Place& after, const Branches& branches) {
    if (has_given_up()) return;
    after.frame.spelling = range.next;
    branches.between(range.first, range.last, [&](TrieIndex node) { arrive(node, after); });
  }

  void arrive(TrieIndex node, const Place& place) {
    ++work_;
    const Place* outermost = &place;
    while (outermost->below != nullptr) outermost = outermost->below;
    if (!trie_.tokens(node).empty()) {
      uint64_t bytes = 0;
      for (const Place* each = &place; each != nullptr; each = each->below)
        bytes += program_.completion_bytes(each->frame);
      completion_bytes_ = std::max(completion_bytes_, bytes);
    }
    if (start_.frame.counts.is_tally()) {
      collector_.add_outcome(node, Outcome::of(program_, outermost->frame));
    } else {
      collector_.add_tokens(node);
    }
    if (trie_.has_children(node)) follow(place, Children{trie_, node}, node);
  }

  const Program& program_;
  const Subtrees& subtrees_;
  const Trie& trie_;
  Place start_;
  MaskCollector collector_;
  uint32_t most_work_;
  uint64_t completion_bytes_ = 0;
  uint32_t work_ = 0;
  uint32_t depth_ = 0;
  bool is_broad_ = false;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<OwnedMask> walk_narrow(const Program& program, const TokenTrie& vocabulary, const Frame& frame,
                                     const Rest& rest, uint64_t& work, uint32_t most_work) {
  NarrowWalk walk(program, vocabulary, frame, most_work);
  std::optional partial = walk.walk(rest);
  work += walk.work();
  charge(10 + walk.work() / 2);
  return partial;
}

}  // namespace tokendex
