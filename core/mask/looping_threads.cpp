#include "mask/looping_threads.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

bool spells(const Spellings& spellings, SpellingId spelling, CharacterKinds::Character character) {
  do {
    spelling = spellings.next(spelling, static_cast<uint8_t>(character));
    character >>= 8;
  } while (character != 0 && spelling != kNever);
  return spelling == kSpelt;
}

}  // namespace

bool LoopingThreads::cover(Dfa::State state, TrieIndex node) {
  for (const auto& [loop, completion_bytes] : threads_of(state)) {
    if (!reads(loops_[loop], table_.subtrees()[node].kinds)) continue;
    most_completion_bytes_ = std::max(most_completion_bytes_, completion_bytes);
    return true;
  }
  return false;
}

const std::vector<LoopingThreads::Looping>& LoopingThreads::threads_of(Dfa::State state) {
  if (state >= known_.size()) known_.resize(dfa_.size());
  Known& known = known_[state];
  charge(known.threads.size() / 4);  // The caller goes over them.
  if (std::exchange(known.is_known, true)) return known.threads;
  for (const Thread& thread : dfa_[state].threads()) {
    const uint32_t loop = thread.frame.spelling == kSpelt ? loop_at(thread.frame.node) : kNever;
    if (loop != kNever) known.threads.push_back({loop, completion_bytes(program_, thread)});
  }
  return known.threads;
}

uint32_t LoopingThreads::loop_at(NodeId node) {
  const auto [id, is_new] = loop_ids_.insert(hash_of(node), kNever);
  if (!is_new || program_.nodes[node].lengths != 0) return *id;
  Loop loop;
  const auto add_edges = [&](NodeId source) {
    charge(program_.edges_of(source).size() / 8);
    for (const Edge& edge : program_.edges_of(source)) {
      if (edge.kind() == EdgeKind::kRead && edge.target == node && !edge.ticks())
        loop.spellings.push_back(edge.label());
    }
  };
  add_edges(node);
  for (const Edge& edge : program_.edges_of(node)) {
    if (edge.kind() == EdgeKind::kSkip && program_.nodes[edge.target].lengths == 0) add_edges(edge.target);
  }
  if (loop.spellings.empty()) return kNever;
  loops_.push_back(std::move(loop));
  return *id = static_cast<uint32_t>(loops_.size() - 1);
}

bool LoopingThreads::reads(Loop& loop, Kinds kinds) const {
  const auto is_read = [&](CharacterKinds::Character character) {
    return std::ranges::any_of(loop.spellings,
                               [&](SpellingId each) { return spells(program_.spellings, each, character); });
  };
  while ((kinds & loop.unread) == 0) {
    const Kinds untried = kinds & ~loop.read;
    if (untried == 0) return true;
    const int kind = std::countr_zero(untried);
    const std::span characters = table_.kinds().characters(kind);
    const auto unread = std::ranges::find_if_not(characters, is_read);
    charge(static_cast<size_t>(unread - characters.begin()) * loop.spellings.size() / 4);
    (unread == characters.end() ? loop.read : loop.unread) |= Kinds{1} << kind;
  }
  return false;
}

}  // namespace tokendex
