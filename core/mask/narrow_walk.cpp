#include "mask/narrow_walk.hpp"

#include <algorithm>
#include <type_traits>

#include "base/work_limit.hpp"
#include "mask/collector.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kMostNarrowWork = 4000;
constexpr uint32_t kMostDepth = 64;  // Of the recursion.
constexpr int kWidestFirstRange = 20;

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
  NarrowWalk(const Program& program, const TokenTrie& vocabulary, const Frame& frame)
      : program_(program),
        trie_(vocabulary.trie()),
        start_{frame, nullptr},
        collector_(program, vocabulary, frame, false) {}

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
    return is_broad_ || work_ + collector_.exit_count() > kMostNarrowWork;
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

  template <class Branches>
  void read(SpellingId spelling, Place after, const Branches& branches) {
    program_.spellings.for_each_range(spelling, [&](const ByteRange& range) {
      if constexpr (std::is_same_v<Branches, Children>) {
        is_broad_ |= branches.parent == Trie::kRoot && range.last - range.first >= kWidestFirstRange;
      }
      if (has_given_up()) return;
      after.frame.spelling = range.next;
      branches.between(range.first, range.last, [&](TrieIndex node) { arrive(node, after); });
    });
  }

  void arrive(TrieIndex node, const Place& place) {
    ++work_;
    const Place* outermost = &place;
    uint64_t completion_bytes = program_.completion_bytes(place.frame);
    while (outermost->below != nullptr) {
      outermost = outermost->below;
      completion_bytes += program_.completion_bytes(outermost->frame);
    }
    completion_bytes_ = std::max(completion_bytes_, completion_bytes);
    collector_.add_tokens(node);
    if (start_.frame.counts.is_tally()) collector_.add_outcome(node, Outcome::of(program_, outermost->frame));
    if (trie_.has_children(node)) follow(place, Children{trie_, node}, node);
  }

  const Program& program_;
  const Trie& trie_;
  Place start_;
  MaskCollector collector_;
  uint64_t completion_bytes_ = 0;
  uint32_t work_ = 0;
  uint32_t depth_ = 0;
  bool is_broad_ = false;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<OwnedMask> walk_narrow(const Program& program, const TokenTrie& vocabulary, const Frame& frame,
                                     const Rest& rest, uint64_t& work) {
  NarrowWalk walk(program, vocabulary, frame);
  std::optional partial = walk.walk(rest);
  work += walk.work();
  charge(10 + walk.work() / 2);
  return partial;
}

}  // namespace tokendex
