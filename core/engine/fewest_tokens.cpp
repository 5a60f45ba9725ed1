#include "engine/fewest_tokens.hpp"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/threads.hpp"

namespace tokendex {
namespace {

// The search is breadth-first, and exact while the layers are small. Of a large one it follows the states
// that are nearest to the end, as many as its share of the work allows, and at least one.
constexpr size_t kWidth = 512;
constexpr uint64_t kMuchWork = 40'000'000;  // In nodes of the trie.
constexpr uint64_t kMostWork = 150'000'000;
constexpr uint64_t kWorkPerState = 200;
constexpr uint64_t kWorkPerStateInDoubt = 10'000;  // Its shortest completion is found by searches.

struct Reached {
  Hash state;
  size_t parent;
  TokenId token;
};

struct Candidate {
  uint32_t tokens;
  size_t position;
  State state;
};

Hash outline_of(const State& state, const TokenTrie& vocabulary) {
  if (state.several) return state.hash();
  return outline(state.stack, vocabulary) + (state.checker ? state.checker->hash() : Hash{});
}

// One token stands for all that the program reads alike, though a uniqueness checker or a range of ids may
// tell them apart.
std::optional<State> state_after(Index& index, const State& before, Successor successor) {
  const bool is_exact = !index.has_guards() && index.program().token_ranges.empty();
  return is_exact ? State{std::move(successor.state)} : index.after_token(before, successor.token);
}

}  // namespace

TokenPath find_fewest_tokens(Index& index, const State& start) {
  const TokenTrie& vocabulary = index.vocabulary();
  begin_long_work();
  uint32_t fewest = index.completion_tokens(start);
  size_t best = 0;
  uint32_t best_taken = 0;
  std::vector<Reached> reached{{start.hash(), 0, 0}};
  std::vector<Candidate> layer{{fewest, 0, start}};
  HashSet seen;
  seen.insert(outline_of(start, vocabulary));
  uint64_t work = 0;
  for (uint32_t taken = 1; taken < fewest && !layer.empty() && work < kMostWork; ++taken) {
    const uint64_t share_end = work + 2 * (kMuchWork - std::min(work, kMuchWork)) / (fewest - taken + 1);
    for (const Candidate& from : std::exchange(layer, {})) {
      for (Successor& successor :
           successors(index.program(), vocabulary, vocabulary.trie(), from.state.stack, work)) {
        const TokenId token = successor.token;
        std::optional next = state_after(index, from.state, std::move(successor));
        if (!next || !seen.insert(outline_of(*next, vocabulary))) continue;
        work += next->is_in_doubt() ? kWorkPerStateInDoubt : kWorkPerState;
        const uint32_t tokens = index.completion_tokens(*next);
        if (tokens == kNever) continue;
        if (taken + tokens < fewest) {
          fewest = taken + tokens;
          best = reached.size();
          best_taken = taken;
        }
        reached.push_back({next->hash(), from.position, token});
        layer.push_back({tokens, reached.size() - 1, std::move(*next)});
      }
      work += std::min(from.state.stack.completion_bytes(), Completions::kLongestText);
      if (work > share_end) break;
    }
    std::ranges::sort(layer, {}, [](const Candidate& each) {
      return std::tuple(each.tokens, each.state.stack.completion_bytes(), each.position);
    });
    if (layer.size() > kWidth) layer.erase(layer.begin() + kWidth, layer.end());
  }
  TokenPath path;
  for (; best != 0; best = reached[best].parent) {
    path.steps.insert(reached[reached[best].parent].state, {reached[best].token, fewest - --best_taken});
  }
  return path;
}

}  // namespace tokendex
