#include "match/piece_collector.hpp"

#include <algorithm>
#include <utility>

#include "base/budget.hpp"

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

PieceCollector::PieceCollector(const Program& program, const Lexicon& lexicon, const Frame& frame,
                               bool by_characters)
    : program_(program),
      lexicon_(lexicon),
      follow_(program.rule_of(frame.node).follow),
      by_characters_(by_characters),
      tokens_(lexicon.mask_words()) {}

void PieceCollector::add_outcome(TrieIndex node, const Outcome& outcome) {
  const Trie& trie = lexicon_.trie();
  if (outcome.takes != kNever) append_exits(trie, node, ByteSet::all(), outcome.takes + 1, exits_);
  for (const TokenId token : trie.tokens(node)) {
    const uint32_t characters = by_characters_ ? lexicon_.table().characters(token) : 0;
    OpenGroup& open = group(outcome.lengths, outcome.ticks - characters);
    open.tokens.add(token);
    open.most_characters = std::max(open.most_characters, characters);
  }
}

void PieceCollector::add_outcome(std::span<const TokenId> tokens, uint32_t most_characters,
                                 const Outcome& outcome) {
  charge(tokens.size() / 32);
  OpenGroup& open = group(outcome.lengths, outcome.ticks);
  open.tokens.add(tokens);
  if (by_characters_) open.most_characters = std::max(open.most_characters, most_characters);
}

void PieceCollector::add_exits(TrieIndex node, uint32_t ticks) {
  append_exits(lexicon_.trie(), node, follow_, ticks, exits_);
}

PieceCollector::OpenGroup& PieceCollector::group(LengthsId lengths, uint32_t ticks) {
  if (groups_.empty() || groups_[latest_group_].lengths != lengths || groups_[latest_group_].ticks != ticks) {
    const auto [id, is_new] =
        group_ids_.insert(hash_of(lengths, ticks), static_cast<uint32_t>(groups_.size()));
    if (is_new) groups_.push_back({lengths, ticks, 0, TokenCollector(lexicon_.mask_words())});
    latest_group_ = *id;
  }
  return groups_[latest_group_];
}

OwnedPiece PieceCollector::finish(uint64_t closing_bytes) {
  charge(exits_.size() + groups_.size() * (4 + lexicon_.mask_words() / 256));
  OwnedPiece piece;
  piece.arrays.reserve(2 + 2 * groups_.size());
  piece.tokens = tokens_.finish(piece.arrays);
  piece.closing_bytes = static_cast<uint32_t>(std::min<uint64_t>(closing_bytes, kFar));
  piece.by_characters = by_characters_;
  if (!exits_.empty()) piece.exits = Exits(piece.arrays.emplace_back(Exits::pack(std::move(exits_))));
  piece.own_groups.reserve(groups_.size());
  for (OpenGroup& open : groups_) {
    const Lengths lengths = program_.lengths[open.lengths];
    const WordSpan row = piece.arrays.emplace_back(lengths.row().begin(), lengths.row().end());
    piece.own_groups.push_back({open.tokens.finish(piece.arrays), row, open.ticks, open.most_characters});
    const uint32_t ticks = open.ticks + open.most_characters;
    const uint64_t reach = uint64_t{ticks} + lengths.excess(0);
    piece.reach = std::max(piece.reach, static_cast<uint32_t>(std::min<uint64_t>(reach, kUnbounded)));
  }
  std::ranges::partition(piece.own_groups, [](const Group& group) { return !group.tokens.dense.empty(); });
  piece.groups = piece.own_groups;
  return piece;
}

}  // namespace tokendex
