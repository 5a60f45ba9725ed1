#include "mask/collector.hpp"

#include <algorithm>
#include <utility>

#include "base/work_limit.hpp"

namespace tokendex {

Outcome Outcome::of(const Program& program, const Frame& frame) {
  const std::span edges = program.edges_of(frame.node);
  const bool takes = frame.spelling == kSpelt && !edges.empty() && edges[0].kind() == EdgeKind::kTake;
  return {program.nodes[frame.node].lengths, frame.counts.least, takes ? edges[0].label() : kNever};
}

void append_exits(const Trie& trie, TrieIndex node, const ByteSet& follow, uint32_t ticks,
                  std::vector<Exit>& exits) {
  for (const TrieIndex child : trie.children(node)) {
    if (follow.contains(trie.byte(child))) exits.push_back({child, ticks, trie.byte(child)});
  }
}

MaskCollector::MaskCollector(const Program& program, const TokenTrie& vocabulary, const Frame& frame,
                             bool by_characters)
    : program_(program),
      vocabulary_(vocabulary),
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
  if (groups_.empty() || groups_[latest_group_].lengths != lengths || groups_[latest_group_].ticks != ticks) {
    const auto [id, is_new] =
        group_ids_.insert(hash_of(lengths, ticks), static_cast<uint32_t>(groups_.size()));
    if (is_new) groups_.push_back({lengths, ticks, 0, TokenCollector(vocabulary_.mask_words())});
    latest_group_ = *id;
  }
  return groups_[latest_group_];
}

OwnedMask MaskCollector::finish(uint64_t completion_bytes) {
  charge(exits_.size() + groups_.size() * (4 + vocabulary_.mask_words() / 256));
  OwnedMask partial;
  partial.arrays.reserve(2 + 2 * groups_.size());
  partial.tokens = tokens_.finish(partial.arrays);
  partial.completion_bytes = static_cast<uint32_t>(std::min<uint64_t>(completion_bytes, kFar));
  partial.by_characters = by_characters_;
  if (!exits_.empty()) partial.exits = Exits(partial.arrays.emplace_back(Exits::pack(std::move(exits_))));
  partial.own_groups.reserve(groups_.size());
  for (OpenGroup& open : groups_) {
    const Lengths lengths = program_.lengths[open.lengths];
    const WordSpan row = partial.arrays.emplace_back(lengths.row().begin(), lengths.row().end());
    partial.own_groups.push_back({open.tokens.finish(partial.arrays), row, open.ticks, open.most_characters});
    const uint32_t ticks = open.ticks + open.most_characters;
    const uint64_t reach = uint64_t{ticks} + lengths.excess(0);
    partial.reach = std::max(partial.reach, static_cast<uint32_t>(std::min<uint64_t>(reach, kUnbounded)));
  }
  std::ranges::partition(partial.own_groups, [](const Group& group) { return !group.tokens.dense.empty(); });
  partial.groups = partial.own_groups;
  return partial;
}

}  // namespace tokendex
