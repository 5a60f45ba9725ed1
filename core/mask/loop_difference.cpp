#include "mask/loop_difference.hpp"

#include <algorithm>
#include <utility>

#include "mask/collector.hpp"
#include "mask/idle_exits.hpp"
#include "parse/lazy_dfa.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kFewestFirstBytes = 24;  // With fewer, the frame's own walk is short.
constexpr int kMostStepsToLoop = 4;
constexpr uint32_t kMostParents = 8000;  // With more, the frame's own walk is quicker.

uint32_t count_first_bytes(Dfa& dfa, const Trie& trie, Dfa::State start) {
  uint32_t bytes = 0;
  for (const TrieIndex node : trie.children(Trie::kRoot)) {
    bytes += uint32_t{dfa.next({start}, trie.byte(node)).state != Dfa::kDead};
  }
  return bytes;
}

// The majority's among the letters, of which most tokens are made.
Dfa::State usual_successor(Dfa& dfa, Dfa::State state) {
  Dfa::State leader = Dfa::kDead;
  int lead = 0;
  for (uint8_t letter = 'a'; letter <= 'z'; ++letter) {
    const Dfa::State next = dfa.next({state}, letter).state;
    if (lead == 0) leader = next;
    lead += next == leader ? 1 : -1;
  }
  return leader;
}

std::optional<Frame> find_loop(const Program& program, Dfa& dfa, Dfa::State start, const Rule& own) {
  Dfa::State state = start;
  for (int step = 0; step < kMostStepsToLoop && state != Dfa::kDead; ++step) {
    if (const Dfa::State next = usual_successor(dfa, state); next != state) {
      state = next;
      continue;
    }
    const Threads& threads = dfa[state].threads();
    const Frame& loop = threads[0].frame;
    const Rule& rule = program.rule_of(loop.node);
    const bool is_alike = threads.size() == 1 && !threads[0].below && rule.stride == 0 &&
                          !rule.is_unordered() && rule.follow == own.follow &&
                          (&rule == &own || !AfterWord::matters(rule));
    return state != start && is_alike ? std::optional(loop) : std::nullopt;
  }
  return std::nullopt;
}

// False if the difference is large.
bool walk_both(Dfa& dfa, const TokenTable& table, Dfa::State start, const ByteSet& follow,
               LoopDifference& difference) {
  struct Pair {
    TrieIndex node;
    Dfa::Place own;
    Dfa::Place other;
  };
  const Trie& trie = table.trie();
  const auto accepts = [&](Dfa::Place place) {
    return place.state != Dfa::kDead && dfa[place.state].accepts();
  };
  std::vector<Pair> pending{{Trie::kRoot, {start}, {dfa.add({{difference.loop, nullptr}})}}};
  for (uint32_t parents = 0; !pending.empty() && parents < kMostParents; ++parents) {
    const Pair parent = pending.back();
    pending.pop_back();
    dfa.spend(2);
    for (const TrieIndex node : trie.children(parent.node)) {
      const Dfa::Place own = dfa.next(parent.own, trie.byte(node));
      const Dfa::Place other = dfa.next(parent.other, trie.byte(node));
      if (own.state == other.state) continue;
      if (own.state == Dfa::kDead || other.state == Dfa::kDead) {
        if (table.subtrees()[node].token_count > kMostParents) return false;
        append(own.state == Dfa::kDead ? difference.removed : difference.added, trie.tokens(node));
      }
      // The loop may have dropped an exit that the frame needs. A prefix-free rule drops none.
      if (accepts(own) && (!accepts(other) || follow != ByteSet::all()))
        append_exits(trie, node, follow, 0, difference.added_exits);
      if (accepts(other) && !accepts(own)) append_exits(trie, node, follow, 0, difference.removed_exits);
      if (trie.has_children(node)) pending.push_back({node, own, other});
    }
  }
  difference.completion_bytes = static_cast<uint32_t>(std::min<uint64_t>(dfa.most_completion_bytes(), kFar));
  return pending.empty();
}

TokenSet amended_tokens(const TokenSet& tokens, Words added, Words removed, uint32_t mask_words,
                        std::vector<Words>& owner) {
  TokenSet result;
  if (tokens.added.empty() && tokens.removed.empty() && added.size() + removed.size() <= mask_words / 4) {
    result.dense = tokens.dense;
    if (!removed.empty()) result.removed = owner.emplace_back(std::move(removed));
    if (!added.empty()) result.added = owner.emplace_back(std::move(added));
    return result;
  }
  Words mask(mask_words);
  MaskWriter writer(mask);
  writer.add(tokens);
  writer.add(TokenSet{{}, {}, added});
  writer.finish();
  for (const TokenId token : removed) clear_bit(mask, token);
  result.dense = owner.emplace_back(std::move(mask));
  return result;
}

Exits amended_exits(Exits exits, std::vector<Exit> added, std::vector<Exit> removed,
                    std::vector<Words>& owner) {
  if (added.empty() && removed.empty()) return exits;
  std::ranges::sort(removed, {}, &Exit::node);
  exits.for_each([&](const Exit& exit) {
    if (!std::ranges::binary_search(removed, exit.node, {}, &Exit::node)) added.push_back(exit);
  });
  return added.empty() ? Exits() : Exits(owner.emplace_back(Exits::pack(std::move(added))));
}

}  // namespace

std::optional<LoopDifference> walk_beside_loop(const Program& program, const TokenTrie& vocabulary,
                                               const Frame& frame, uint64_t& work) {
  if (frame.counts.is_tally()) return std::nullopt;
  const ByteSet& follow = program.rule_of(frame.node).follow;
  Dfa dfa(program);
  const Dfa::State start = dfa.add({{frame, nullptr}});
  if (count_first_bytes(dfa, vocabulary.trie(), start) < kFewestFirstBytes) return std::nullopt;
  const std::optional loop = find_loop(program, dfa, start, program.rule_of(frame.node));
  if (!loop) return std::nullopt;
  LoopDifference difference{*loop};
  const bool is_small = walk_both(dfa, vocabulary.table(), start, follow, difference);
  work += dfa.work();
  return is_small ? std::optional(std::move(difference)) : std::nullopt;
}

OwnedMask amended(const Program& program, const TokenTrie& vocabulary, const PartialMaskPtr& of_loop,
                  LoopDifference difference) {
  OwnedMask partial;
  partial.tokens = amended_tokens(of_loop->tokens, std::move(difference.added), std::move(difference.removed),
                                  vocabulary.mask_words(), partial.arrays);
  drop_idle_exits(program, difference.loop.node, vocabulary, partial.tokens, {}, difference.added_exits);
  partial.exits = amended_exits(of_loop->exits, std::move(difference.added_exits),
                                std::move(difference.removed_exits), partial.arrays);
  partial.completion_bytes = std::max(of_loop->completion_bytes, difference.completion_bytes);
  partial.lender = of_loop;
  return partial;
}

}  // namespace tokendex
