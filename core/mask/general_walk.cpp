#include "mask/general_walk.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/work_limit.hpp"
#include "mask/collector.hpp"
#include "mask/looping_threads.hpp"
#include "mask/shape_walk.hpp"
#include "mask/subtree_skipper.hpp"

namespace tokendex {
namespace {

constexpr size_t kTokensPerNode = 8;  // So many are taken unread in the time that one node is read.

class GeneralWalk {
 public:
  GeneralWalk(const Program& program, const TokenTrie& vocabulary, const Frame& frame);

  OwnedMask walk(const Rest& rest) { return frame_.counts.is_tally() ? walk_tally(rest) : walk_plain(rest); }
  [[nodiscard]] uint64_t work() const { return dfa_.work(); }
  std::optional<OwnedMask> walk_by_shapes();

 private:
  struct Ending {
    Outcome outcome;
    bool returns;

    auto operator<=>(const Ending&) const = default;
  };

  OwnedMask walk_plain(const Rest& rest);
  OwnedMask walk_tally(const Rest& rest);
  bool ticks_by_character();
  const std::vector<Ending>& endings(Dfa::State state);

  const Program& program_;
  const TokenTrie& vocabulary_;
  const Trie& trie_;
  Frame frame_;
  const ByteSet& follow_;
  Dfa dfa_;
  Dfa::State start_;
  std::vector<std::vector<Ending>> endings_;  // [state]
};

GeneralWalk::GeneralWalk(const Program& program, const TokenTrie& vocabulary, const Frame& frame)
    : program_(program),
      vocabulary_(vocabulary),
      trie_(vocabulary.trie()),
      frame_(frame),
      follow_(program.rule_of(frame.node).follow),
      dfa_(program),
      start_(dfa_.add({{frame, nullptr}})) {}

// Tokens fall into few groups by their characters if each one ticks, and by their ticks if a word is one.
bool GeneralWalk::ticks_by_character() {
  const auto is_call = [](const Edge& edge) { return edge.kind() == EdgeKind::kCall; };
  if (std::ranges::none_of(program_.edges_of(frame_.node), is_call)) return true;
  const Dfa::Place place = dfa_.next(dfa_.next({start_}, 'e'), 'e');
  return place.state != Dfa::kDead && place.ticks == 2;
}

// A token that stays inside is allowed whatever else may become of it, so a subtree of those needs no exits.
OwnedMask GeneralWalk::walk_plain(const Rest& rest) {
  MaskCollector collector(program_, vocabulary_, frame_, false);
  SubtreeSkipper skipper(vocabulary_, dfa_, {}, 0);
  LoopingThreads loops(program_, vocabulary_.table(), dfa_);
  const Subtrees& subtrees = vocabulary_.table().subtrees();
  const bool may_leave = follow_ != ByteSet{};
  std::vector<TrieIndex> whole;
  walk_rest(dfa_, trie_, rest, start_, [&](TrieIndex node, Dfa::Place place) {
    collector.add_tokens(node);
    if (!trie_.has_children(node)) return false;
    if (loops.cover(place.state, node) || skipper.covered(place.state, node) != nullptr) {
      collector.add_tokens(subtrees.tokens(subtrees[node]));
      dfa_.spend(subtrees[node].token_count / kTokensPerNode);
      if (may_leave) whole.push_back(node);
      return false;
    }
    if (may_leave && dfa_[place.state].accepts()) collector.add_exits(node, 0);
    return true;
  });
  return collector.finish(std::max(dfa_.most_completion_bytes(), loops.most_completion_bytes()), whole);
}

OwnedMask GeneralWalk::walk_tally(const Rest& rest) {
  const bool by_characters = program_.rule_of(frame_.node).stride != 0 && ticks_by_character();
  MaskCollector collector(program_, vocabulary_, frame_, by_characters);
  SubtreeSkipper skipper(vocabulary_, dfa_, follow_, uint32_t{by_characters});
  const bool may_leave = follow_ != ByteSet{};
  walk_rest(dfa_, trie_, rest, start_, [&](TrieIndex node, Dfa::Place place) {
    collector.add_tokens(node);
    bool takes = false;
    for (auto [outcome, returns] : endings(place.state)) {
      outcome.ticks += place.ticks;
      collector.add_outcome(node, outcome);
      if (returns && may_leave) collector.add_exits(node, outcome.ticks);
      takes |= outcome.takes != kNever;
    }
    if (!trie_.has_children(node)) return false;
    const Subtree* covered = takes ? nullptr : skipper.covered(place.state, node);
    if (covered == nullptr) return true;
    collector.add_tokens(skipper.tokens(*covered));
    dfa_.spend(covered->token_count / kTokensPerNode);
    for (auto [outcome, returns] : endings(place.state)) {
      outcome.ticks += place.ticks - (by_characters ? covered->characters : 0);
      collector.add_outcome(skipper.tokens(*covered), covered->most_characters, outcome);
    }
    return false;
  });
  return collector.finish(dfa_.most_completion_bytes());
}

std::optional<OwnedMask> GeneralWalk::walk_by_shapes() {
  const bool is_tally = frame_.counts.is_tally();
  const ExitsOf exits_of = is_tally || follow_ == ByteSet::all() ? ExitsOf::kAllTokens : ExitsOf::kOthers;
  const std::optional found = walk_shapes(program_, vocabulary_.table(), dfa_, start_, follow_, exits_of);
  if (!found) return std::nullopt;
  const bool by_characters = program_.rule_of(frame_.node).stride != 0 && ticks_by_character();
  MaskCollector collector(program_, vocabulary_, frame_, by_characters);
  if (!is_tally) {
    for (const ShapeFindings::Inside& each : found->inside) collector.add_tokens(each.tokens);
    for (const ShapeFindings::Leaving& each : found->leaving) collector.add_exit(each.node, 0);
    return collector.finish(dfa_.most_completion_bytes());
  }
  for (const auto& [tokens, characters, place] : found->inside) {
    for (auto [outcome, returns] : endings(place.state)) {
      outcome.ticks += place.ticks - (by_characters ? characters : 0);
      collector.add_outcome(tokens, characters, outcome);
    }
  }
  for (const auto& [node, place] : found->leaving) {
    for (const auto& [outcome, returns] : endings(place.state)) {
      if (returns) collector.add_exit(node, outcome.ticks + place.ticks);
    }
  }
  return collector.finish(dfa_.most_completion_bytes());
}

const std::vector<GeneralWalk::Ending>& GeneralWalk::endings(Dfa::State state) {
  if (state >= endings_.size()) endings_.resize(dfa_.size());
  std::vector<Ending>& found = endings_[state];
  charge(found.size() / 2);  // The caller goes over them.
  if (!found.empty()) return found;
  // Each stack, and whether all frames above it can return.
  std::vector<std::pair<const Stack*, bool>> pending{{&dfa_[state], true}};
  HashSet seen;
  while (!pending.empty()) {
    const auto [stack, above_return] = pending.back();
    pending.pop_back();
    charge(stack->threads().size());
    for (const Thread& thread : stack->threads()) {
      const bool returns = above_return && program_.can_return(thread.frame);
      if (!thread.below) {
        found.push_back({Outcome::of(program_, thread.frame), returns});
      } else if (seen.insert(thread.below->hash().with(uint64_t{returns}))) {
        pending.emplace_back(thread.below.get(), returns);
      }
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace

OwnedMask walk_general(const Program& program, const TokenTrie& vocabulary, const Frame& frame,
                       const Rest& rest, uint64_t& work) {
  GeneralWalk walk(program, vocabulary, frame);
  OwnedMask partial = walk.walk(rest);
  work += walk.work();
  return partial;
}

std::optional<OwnedMask> walk_by_shapes(const Program& program, const TokenTrie& vocabulary,
                                        const Frame& frame, uint64_t& work) {
  if (program.rule_of(frame.node).is_unordered()) return std::nullopt;  // Its keys end in exits of their own.
  GeneralWalk walk(program, vocabulary, frame);
  std::optional partial = walk.walk_by_shapes();
  work += walk.work();
  return partial;
}

}  // namespace tokendex
