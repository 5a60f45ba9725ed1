#include "mask/collector.hpp"

#include <algorithm>
#include <utility>

#include "base/work_limit.hpp"
#include "mask/idle_exits.hpp"
#include "mask/pool.hpp"

namespace tokendex {
namespace {

constexpr size_t kFewGroups = 4;  // A table would cost more than it saves.
constexpr size_t kUsualExits = 16;

}  // namespace

Outcome Outcome::of(const Program& program, const Frame& frame) {
  const std::span edges = program.edges_of(frame.node);
  const bool takes = frame.spelling == kSpelt && !edges.empty() && edges[0].kind() == EdgeKind::kTake;
  return {program.nodes[frame.node].lengths, frame.counts.least, takes ? edges[0].label() : kNever};
}

void append_exits(const Trie& trie, TrieIndex node, const ByteSet& follow, uint32_t ticks,
                  std::vector<Exit>& exits) {
  for (const TrieIndex child : trie.children(node)) {
    if (!follow.contains(trie.byte(child))) continue;
    if (exits.empty()) exits.reserve(kUsualExits);
    exits.push_back({child, ticks, trie.byte(child)});
  }
}

MaskCollector::MaskCollector(const Program& program, const TokenTrie& vocabulary, const Frame& frame,
                             bool by_characters)
    : program_(program),
      vocabulary_(vocabulary),
      frame_(frame),
      follow_(program.rule_of(frame.node).follow),
      by_characters_(by_characters),
      tokens_(vocabulary.mask_words()) {}

void MaskCollector::add_outcome(TrieIndex node, const Outcome& outcome) {
  const Trie& trie = vocabulary_.trie();
  if (outcome.takes != kNever) append_exits(trie, node, ByteSet::all(), outcome.takes + 1, exits_);
  for (const TokenId token : trie.tokens(node)) {
    const uint32_t characters = by_characters_ ? vocabulary_.table().characters(token) : 0;
    OpenGroup& open = group(outcome.lengths, outcome.ticks - characters);
    open.tokens.add(token);
    open.most_characters = std::max(open.most_characters, characters);
  }
}

void MaskCollector::add_outcome(std::span<const TokenId> tokens, uint32_t most_characters,
                                const Outcome& outcome) {
  charge(tokens.size() / 32);
  OpenGroup& open = group(outcome.lengths, outcome.ticks);
  open.tokens.add(tokens);
  if (by_characters_) open.most_characters = std::max(open.most_characters, most_characters);
}

void MaskCollector::add_exits(TrieIndex node, uint32_t ticks) {
  append_exits(vocabulary_.trie(), node, follow_, ticks, exits_);
}

MaskCollector::OpenGroup& MaskCollector::group(LengthsId lengths, uint32_t ticks) {
  const auto is_it = [&](const OpenGroup& open) { return open.lengths == lengths && open.ticks == ticks; };
  if (!groups_.empty() && is_it(groups_[latest_group_])) return groups_[latest_group_];
  const std::span few = std::span(groups_).first(std::min(groups_.size(), kFewGroups));
  latest_group_ = static_cast<uint32_t>(std::ranges::find_if(few, is_it) - few.begin());
  if (latest_group_ == kFewGroups)
    latest_group_ = *group_ids_.insert(hash_of(lengths, ticks), static_cast<uint32_t>(groups_.size())).first;
  if (groups_.empty()) groups_.reserve(kFewGroups);
  if (latest_group_ == groups_.size())
    groups_.push_back({lengths, ticks, 0, TokenCollector(vocabulary_.mask_words())});
  return groups_[latest_group_];
}

OwnedMask MaskCollector::finish(uint64_t completion_bytes, std::span<const TrieIndex> whole) {
  charge(exits_.size() + groups_.size() * (4 + vocabulary_.mask_words() / 256));
  if (groups_.size() > 1 && tokens_.view().empty()) {
    for (const OpenGroup& open : groups_) tokens_.add(open.tokens);
  }
  PartialMask partial;
  partial.tokens = (groups_.size() == 1 ? groups_[0].tokens : tokens_).view();
  partial.completion_bytes = static_cast<uint32_t>(std::min<uint64_t>(completion_bytes, kFar));
  partial.by_characters = by_characters_;
  if (!frame_.counts.is_tally())
    drop_idle_exits(program_, frame_.node, vocabulary_, partial.tokens, whole, exits_);
  const Words exits = exits_.empty() ? Words() : Exits::pack(std::move(exits_));
  partial.exits = Exits(exits);
  std::vector<Group> groups;
  groups.reserve(groups_.size());
  for (const OpenGroup& open : groups_) {
    const Lengths lengths = program_.lengths[open.lengths];
    groups.push_back({open.tokens.view(), lengths.row(), open.ticks, open.most_characters});
    const uint32_t ticks = open.ticks + open.most_characters;
    const uint64_t reach = uint64_t{ticks} + lengths.excess(0);
    partial.reach = std::max(partial.reach, static_cast<uint32_t>(std::min<uint64_t>(reach, kUnbounded)));
  }
  std::ranges::partition(groups, [](const Group& group) { return !group.tokens.dense.empty(); });
  return packed(partial, groups);
}

}  // namespace tokendex
