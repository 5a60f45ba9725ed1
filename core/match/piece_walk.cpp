#include "match/piece_walk.hpp"

#include <algorithm>
#include <utility>

#include "match/loops.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kManyBytes = 24;
constexpr int kMostStepsToLoop = 4;
constexpr uint32_t kMostParentsBeside = 8000;  // With more, a walk of its own is quicker.
constexpr size_t kTokensPerNode = 8;           // So many are taken unread in the time that one node is read.

}  // namespace

PieceWalk::PieceWalk(const Program& program, const Lexicon& lexicon, const Frame& frame)
    : program_(program),
      lexicon_(lexicon),
      trie_(lexicon.trie()),
      frame_(frame),
      follow_(program.rule_of(frame.node).follow),
      dfa_(program),
      start_(dfa_.add({{frame, nullptr}})) {}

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
  if (frame_.counts.is_tally() || !is_broad()) return std::nullopt;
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

OwnedPiece PieceWalk::walk(const Rest& rest) {
  const bool by_characters = program_.rule_of(frame_.node).stride != 0 && ticks_by_character();
  PieceCollector collector(program_, lexicon_, frame_, by_characters);
  Loops loops(lexicon_, dfa_, follow_, uint32_t{by_characters});
  const bool may_leave = follow_ != ByteSet{};
  walk_rest(dfa_, trie_, rest, start_, [&](TrieIndex node, Dfa::Place place) {
    collector.add_tokens(node);
    bool takes = false;
    if (frame_.counts.is_tally()) {
      for (auto [outcome, returns] : endings(place.state)) {
        outcome.ticks += place.ticks;
        collector.add_outcome(node, outcome);
        if (returns && may_leave) collector.add_exits(node, outcome.ticks);
        takes |= outcome.takes != kNever;
      }
    } else if (may_leave && dfa_[place.state].accepts()) {
      collector.add_exits(node, 0);
    }
    if (!trie_.has_children(node)) return false;
    const Subtree* covered = takes ? nullptr : loops.covered(place.state, node);
    if (covered == nullptr) return true;
    collector.add_tokens(loops.tokens(*covered));
    dfa_.spend(covered->token_count / kTokensPerNode);
    if (!frame_.counts.is_tally()) return false;
    for (auto [outcome, returns] : endings(place.state)) {
      outcome.ticks += place.ticks - (by_characters ? covered->characters : 0);
      collector.add_outcome(loops.tokens(*covered), covered->most_characters, outcome);
    }
    return false;
  });
  return collector.finish(dfa_.most_closing_bytes());
}

std::optional<PieceWalk::Difference> PieceWalk::walk_beside_loop() {
  struct Pair {
    TrieIndex node;
    Dfa::Place own;
    Dfa::Place other;
  };
  const auto accepts = [&](Dfa::Place place) {
    return place.state != Dfa::kDead && dfa_[place.state].accepts();
  };
  const std::optional found = find_loop();
  if (!found) return std::nullopt;
  Difference difference{*found};
  auto& [loop, added, removed, exits, lost] = difference;
  std::vector<Pair> pending{{Trie::kRoot, {start_}, {dfa_.add({{loop, nullptr}})}}};
  for (uint32_t parents = 0; !pending.empty(); ++parents) {
    if (parents == kMostParentsBeside) return std::nullopt;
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
      if (accepts(own) != accepts(other)) add_exits(trie_, node, follow_, 0, accepts(own) ? exits : lost);
      if (trie_.has_children(node)) pending.push_back({node, own, other});
    }
  }
  return difference;
}

OwnedPiece PieceWalk::amended(const PiecePtr& base, Difference difference) const {
  auto& [loop, added, removed, exits, lost] = difference;
  OwnedPiece piece;
  const TokenSet& tokens = base->tokens;
  if (tokens.added.empty() && tokens.removed.empty() &&
      added.size() + removed.size() <= lexicon_.mask_words() / 4) {
    piece.tokens.dense = tokens.dense;
    if (!removed.empty()) piece.tokens.removed = piece.arrays.emplace_back(std::move(removed));
    if (!added.empty()) piece.tokens.added = piece.arrays.emplace_back(std::move(added));
  } else {
    Words mask(lexicon_.mask_words());
    MaskWriter writer(mask);
    writer.add(tokens);
    writer.add(TokenSet{{}, {}, added});
    writer.finish();
    for (const TokenId token : removed) clear_bit(mask, token);
    piece.tokens.dense = piece.arrays.emplace_back(std::move(mask));
  }
  if (exits.empty() && lost.empty()) {
    piece.exits = base->exits;
  } else {
    std::ranges::sort(lost, {}, &Exit::node);
    base->exits.for_each([&difference](const Exit& exit) {
      if (!std::ranges::binary_search(difference.lost_exits, exit.node, {}, &Exit::node))
        difference.exits.push_back(exit);
    });
    if (!exits.empty()) piece.exits = Exits(piece.arrays.emplace_back(Exits::pack(std::move(exits))));
  }
  piece.closing_bytes = static_cast<uint32_t>(
      std::max<uint64_t>(base->closing_bytes, std::min<uint64_t>(dfa_.most_closing_bytes(), kFar)));
  piece.lender = base;
  return piece;
}

const std::vector<PieceWalk::Ending>& PieceWalk::endings(Dfa::State state) {
  if (state >= endings_.size()) endings_.resize(dfa_.size());
  std::vector<Ending>& found = endings_[state];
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

}  // namespace tokendex
