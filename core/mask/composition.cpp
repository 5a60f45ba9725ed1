#include "mask/composition.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "base/work_limit.hpp"
#include "mask/gatherer.hpp"
#include "mask/idle_exits.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kMostWaiting = 48;
constexpr uint64_t kStepsPerPart = 8;

// What leaves an unordered rule depends on its members, and a counted one's partial masks of a rest are
// large.
bool only_calls(const Program& program, const Frame& frame, const Rest& rest) {
  return frame.spelling == kSpelt && std::ranges::all_of(program.edges_of(frame.node), [&](const Edge& edge) {
           if (edge.kind() != EdgeKind::kCall) return edge.kind() == EdgeKind::kSkip;
           const Rule& rule = program.rule_of(program.calls[edge.label()].start);
           return !rule.is_unordered() && (rest.is_whole() || rule.stride == 0);
         });
}

// NOLINTBEGIN(misc-no-recursion): kMostWaiting bounds it.
class Composition {
 public:
  Composition(const Program& program, const TokenTrie& vocabulary, MaskGatherer& gatherer, uint32_t depth,
              uint64_t& work)
      : program_(program),
        vocabulary_(vocabulary),
        gatherer_(gatherer),
        depth_(depth),
        work_(work),
        mask_(vocabulary.mask_words()),
        writer_(mask_) {}

  OwnedMask of(NodeId start, const Rest& rest) {
    add_calls(start, rest);
    for (const Part& part : pending_) {
      if (part.may_return && program_.nodes[part.node].accepts()) leave(part.node, part.rest);
      leave(part.node, {write(part.rest, {part.node, kSpelt, {}}, 0)->exits, {}});
    }
    return finish(start);
  }

 private:
  // A node of the frame's rule is to read a rest.
  struct Part {
    NodeId node = 0;
    Rest rest;
    PartialMaskPtr owner;  // Of the rest.
    bool may_return = false;
  };

  void add_calls(NodeId node, const Rest& rest) {
    for (const Edge& edge : program_.edges_of(node)) {
      if (edge.kind() != EdgeKind::kCall) {
        pending_.push_back({edge.target, rest, nullptr});
        continue;
      }
      const Call& call = program_.calls[edge.label()];
      const uint64_t bytes_after = program_.completion_bytes({edge.target, kSpelt, {}});
      const PartialMaskPtr callee = write(rest, {call.start, kSpelt, call.counts}, bytes_after);
      if (!callee->exits.empty())
        pending_.push_back({edge.target, Rest::after(callee->exits, call.counts), callee, true});
    }
  }

  PartialMaskPtr write(const Rest& rest, const Frame& frame, uint64_t bytes_after) {
    charge(kStepsPerPart);
    PartialMaskPtr partial = gatherer_.get(rest, frame, work_, depth_ + 1);
    if (!partial->tokens.empty()) {
      has_tokens_ = true;
      completion_bytes_ =
          std::max(completion_bytes_, gatherer_.write(*partial, frame, writer_) + bytes_after);
    }
    return partial;
  }

  void leave(NodeId node, const Rest& rest) {
    charge(rest.exits.words().size() / 16);
    const ByteSet& follow = program_.rule_of(node).follow;
    rest.exits.for_each([&](const Exit& exit) {
      if (rest.window.holds(exit.ticks) && follow.contains(exit.byte))
        exits_.push_back({exit.node, 0, exit.byte});
    });
  }

  OwnedMask finish(NodeId start) {
    OwnedMask partial;
    if (has_tokens_) partial.tokens = tokens(partial.arrays);
    partial.completion_bytes = static_cast<uint32_t>(std::min<uint64_t>(completion_bytes_, kFar));
    drop_idle_exits(program_, start, vocabulary_, partial.tokens, {}, exits_);
    charge(exits_.size());
    if (!exits_.empty()) partial.exits = Exits(partial.arrays.emplace_back(Exits::pack(std::move(exits_))));
    return partial;
  }

  // As a list, if they are few.
  TokenSet tokens(std::vector<Words>& owner) {
    charge(mask_.size() / 64);
    writer_.finish();
    size_t count = 0;
    for (const uint32_t word : mask_) {
      if (word == 0) continue;
      count += std::popcount(word);
      if (count > mask_.size() / 4) return {owner.emplace_back(std::move(mask_)), {}, {}};
    }
    Words& list = owner.emplace_back();
    list.reserve(count);
    for_each_bit(mask_, [&](TokenId token) { list.push_back(token); });
    return {{}, {}, list};
  }

  const Program& program_;
  const TokenTrie& vocabulary_;
  MaskGatherer& gatherer_;
  uint32_t depth_;
  uint64_t& work_;
  Words mask_;
  MaskWriter writer_;
  bool has_tokens_ = false;
  uint64_t completion_bytes_ = 0;
  std::vector<Exit> exits_;
  std::vector<Part> pending_;
};

}  // namespace

bool is_worth_composing(const Program& program, const Frame& frame, const Rest& rest) {
  const auto is_nested = [&](const Edge& edge) {
    return edge.kind() == EdgeKind::kCall &&
           is_left_to_callees(program, {program.calls[edge.label()].start, kSpelt, {}}, rest);
  };
  return std::ranges::any_of(program.edges_of(frame.node), is_nested) && only_calls(program, frame, rest);
}

std::optional<OwnedMask> compose(const Program& program, const TokenTrie& vocabulary, MaskGatherer& gatherer,
                                 const Frame& frame, const Rest& rest, uint32_t depth, uint64_t& work) {
  if (depth >= kMostWaiting || frame.counts.is_tally() || !only_calls(program, frame, rest))
    return std::nullopt;
  return Composition(program, vocabulary, gatherer, depth, work).of(frame.node, rest);
}
// NOLINTEND(misc-no-recursion)

}  // namespace tokendex
