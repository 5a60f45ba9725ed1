#include "match/piece_walk.hpp"

#include <algorithm>
#include <utility>

namespace tokendex {
namespace {

constexpr uint32_t kManyBytes = 24;
constexpr int kMostStepsToLoop = 4;

}  // namespace

PieceWalk::PieceWalk(const Program& program, const Lexicon& lexicon, const Frame& frame)
    : program_(program),
      lexicon_(lexicon),
      trie_(lexicon.trie()),
      frame_(frame),
      follow_(program.rule_of(frame.node).follow),
      dfa_(program),
      start_(dfa_.add({{frame, nullptr}})) {
  piece_.by_characters = program.rule_of(frame.node).stride != 0 && ticks_by_character();
}

// Tokens fall into few groups by their characters if each one ticks, and by their ticks if a word is one.
bool PieceWalk::ticks_by_character() {
  const auto is_call = [](const Edge& edge) { return edge.kind() == EdgeKind::kCall; };
  if (std::ranges::none_of(program_.edges_of(frame_.node), is_call)) return true;
  const Dfa::Place place = dfa_.next(dfa_.next({start_}, 'e'), 'e');
  return place.state != Dfa::kDead && place.ticks == 2;
}

bool PieceWalk::is_broad() {
  uint32_t bytes = 0;
  for (const TrieIndex node : trie_.children(Trie::kRoot)) {
    bytes += uint32_t{dfa_.next({start_}, trie_.byte(node)).state != Dfa::kDead};
  }
  return bytes >= kManyBytes;
}

// The majority's among the letters, of which most tokens are made.
Dfa::State PieceWalk::usual_successor(Dfa::State state) {
  Dfa::State leader = Dfa::kDead;
  int lead = 0;
  for (uint8_t letter = 'a'; letter <= 'z'; ++letter) {
    const Dfa::State next = dfa_.next({state}, letter).state;
    if (lead == 0) leader = next;
    lead += next == leader ? 1 : -1;
  }
  return leader;
}

std::optional<Frame> PieceWalk::find_loop() {
  if (frame_.counts.is_tally()) return std::nullopt;
  Dfa::State state = start_;
  for (int step = 0; step < kMostStepsToLoop && state != Dfa::kDead; ++step) {
    if (const Dfa::State next = usual_successor(state); next != state) {
      state = next;
      continue;
    }
    const Threads& threads = dfa_[state].threads();
    const Frame& loop = threads[0].frame;
    const Rule& rule = program_.rule_of(loop.node);
    const bool is_alike = threads.size() == 1 && !threads[0].below && rule.stride == 0 &&
                          !rule.is_unordered() && rule.follow == follow_;
    return state != start_ && is_alike ? std::optional(loop) : std::nullopt;
  }
  return std::nullopt;
}

Piece PieceWalk::walk(const Rest& rest) {
  TokenCollector tokens(lexicon_.mask_words());
  const bool may_leave = follow_ != ByteSet{};
  walk_rest(dfa_, trie_, rest, start_, [&](TrieIndex node, Dfa::Place place) {
    for (const TokenId token : trie_.tokens(node)) tokens.add(token);
    if (frame_.counts.is_tally()) {
      visit_counted(node, place);
    } else if (may_leave && dfa_[place.state].accepts()) {
      add_exits(node, 0, exits_);
    }
  });
  piece_.tokens = tokens.finish(piece_.arrays);
  for (OpenGroup& open : groups_) {
    const WordSpan row = program_.lengths[open.lengths].row();
    const WordSpan lengths = piece_.arrays.emplace_back(row.begin(), row.end());
    piece_.groups.push_back({open.tokens.finish(piece_.arrays), lengths, open.ticks, open.most_characters});
  }
  std::ranges::partition(piece_.groups, [](const Group& group) { return !group.tokens.dense.empty(); });
  finish();
  return std::move(piece_);
}

Piece PieceWalk::walk_beside(const Frame& loop, const PiecePtr& base) {
  struct Pair {
    TrieIndex node;
    Dfa::Place own;
    Dfa::Place other;
  };
  const auto accepts = [&](Dfa::Place place) {
    return place.state != Dfa::kDead && dfa_[place.state].accepts();
  };
  Words mask(lexicon_.mask_words());
  Words added;
  Words removed;
  std::vector<Exit> lost;
  std::vector<Pair> pending{{Trie::kRoot, {start_}, {dfa_.add({{loop, nullptr}})}}};
  while (!pending.empty()) {
    const Pair parent = pending.back();
    pending.pop_back();
    dfa_.spend(2);
    for (const TrieIndex node : trie_.children(parent.node)) {
      const Dfa::Place own = dfa_.next(parent.own, trie_.byte(node));
      const Dfa::Place other = dfa_.next(parent.other, trie_.byte(node));
      if (own.state == other.state) continue;
      if (own.state == Dfa::kDead || other.state == Dfa::kDead) {
        append(own.state == Dfa::kDead ? removed : added, trie_.tokens(node));
      }
      if (accepts(own) != accepts(other)) add_exits(node, 0, accepts(own) ? exits_ : lost);
      if (trie_.has_children(node)) pending.push_back({node, own, other});
    }
  }

  const TokenSet& tokens = base->tokens;
  if (tokens.added.empty() && tokens.removed.empty() && added.size() + removed.size() <= mask.size() / 4) {
    piece_.tokens.dense = tokens.dense;
    if (!removed.empty()) piece_.tokens.removed = piece_.arrays.emplace_back(std::move(removed));
    if (!added.empty()) piece_.tokens.added = piece_.arrays.emplace_back(std::move(added));
  } else {
    MaskWriter writer(mask);
    writer.add(tokens);
    writer.add(TokenSet{{}, {}, added});
    writer.finish();
    for (const TokenId token : removed) clear_bit(mask, token);
    piece_.tokens.dense = piece_.arrays.emplace_back(std::move(mask));
  }
  if (exits_.empty() && lost.empty()) {
    piece_.exits = base->exits;
  } else {
    std::ranges::sort(lost, {}, &Exit::node);
    base->exits.for_each([&](const Exit& exit) {
      if (!std::ranges::binary_search(lost, exit.node, {}, &Exit::node)) exits_.push_back(exit);
    });
  }
  piece_.closing_bytes = base->closing_bytes;
  piece_.lender = base;
  finish();
  return std::move(piece_);
}

void PieceWalk::visit_counted(TrieIndex node, Dfa::Place place) {
  for (const Outcome& outcome : outcomes(place.state)) {
    const uint32_t ticks = place.ticks + outcome.ticks;
    if (outcome.returns) add_exits(node, ticks, exits_);
    if (outcome.takes != kNever) {
      for (const TrieIndex child : trie_.children(node))
        exits_.push_back({child, outcome.takes + 1, trie_.byte(child)});
    }
    for (const TokenId token : trie_.tokens(node)) {
      const uint32_t characters = lexicon_.characters(token);
      OpenGroup& open = group(outcome.lengths, piece_.by_characters ? ticks - characters : ticks);
      open.tokens.add(token);
      open.most_characters = std::max(open.most_characters, characters);
    }
  }
}

const std::vector<PieceWalk::Outcome>& PieceWalk::outcomes(Dfa::State state) {
  if (state >= outcomes_.size()) outcomes_.resize(dfa_.size());
  std::vector<Outcome>& found = outcomes_[state];
  if (!found.empty()) return found;
  // Each stack, and whether all frames above it can return.
  std::vector<std::pair<const Stack*, bool>> pending{{&dfa_[state], true}};
  HashSet seen;
  while (!pending.empty()) {
    const auto [stack, above_return] = pending.back();
    pending.pop_back();
    for (const Thread& thread : stack->threads()) {
      const bool returns = above_return && program_.can_return(thread.frame);
      if (!thread.below) {
        found.push_back(outcome(thread.frame, returns));
      } else if (seen.insert(thread.below->hash().with(uint64_t{returns}))) {
        pending.emplace_back(thread.below.get(), returns);
      }
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

PieceWalk::Outcome PieceWalk::outcome(const Frame& frame, bool returns) const {
  const std::span edges = program_.edges_of(frame.node);
  const bool takes = frame.spelling == kSpelt && !edges.empty() && edges[0].kind() == EdgeKind::kTake;
  return {program_.nodes[frame.node].lengths, frame.counts.least, returns, takes ? edges[0].label() : kNever};
}

PieceWalk::OpenGroup& PieceWalk::group(LengthsId lengths, uint32_t ticks) {
  if (groups_.empty() || groups_[latest_group_].lengths != lengths || groups_[latest_group_].ticks != ticks) {
    const auto [id, is_new] =
        group_ids_.insert(hash_of(lengths, ticks), static_cast<uint32_t>(groups_.size()));
    if (is_new) groups_.push_back({lengths, ticks, 0, TokenCollector(lexicon_.mask_words())});
    latest_group_ = *id;
  }
  return groups_[latest_group_];
}

void PieceWalk::add_exits(TrieIndex parent, uint32_t ticks, std::vector<Exit>& exits) const {
  for (const TrieIndex node : trie_.children(parent)) {
    if (follow_.contains(trie_.byte(node))) exits.push_back({node, ticks, trie_.byte(node)});
  }
}

void PieceWalk::finish() {
  if (!exits_.empty()) piece_.exits = Exits(piece_.arrays.emplace_back(Exits::pack(exits_)));
  const auto bytes = static_cast<uint32_t>(std::min<uint64_t>(dfa_.most_closing_bytes(), kFar));
  piece_.closing_bytes = std::max(piece_.closing_bytes, bytes);
  for (const Group& group : piece_.groups) {
    const uint32_t ticks = group.ticks + (piece_.by_characters ? group.most_characters : 0);
    const uint64_t reach = uint64_t{ticks} + Lengths(group.lengths).excess(0);
    piece_.reach = std::max(piece_.reach, static_cast<uint32_t>(std::min<uint64_t>(reach, kUnbounded)));
  }
}

}  // namespace tokendex
