#include "budget/shortest_completion.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "base/threads.hpp"
#include "base/work_limit.hpp"
#include "mask/general_walk.hpp"
#include "mask/subtree_skipper.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kFirstSpecial = 256;  // A symbol is a byte, or this and a token that is taken whole.
constexpr size_t kNearStart = 1024;  // Of a longer shortest completion, the memo keeps only so many states.
constexpr size_t kMostSearched = 20000;

Hash search_key(Hash state) { return state.with(uint64_t{1}); }

// Whether completion bytes are the fewest, and not only enough.
bool has_exact_bytes(const Program& program) {
  return program.spellings.heaviest_guard() <= 1 && std::ranges::all_of(program.edges, [&](const Edge& edge) {
           if (edge.kind() == EdgeKind::kEos) return false;
           return edge.kind() != EdgeKind::kRead || !edge.ticks() ||
                  program.spellings.shortest(edge.label()) == program.rule_of(edge.target).stride;
         });
}

}  // namespace

// A shortest completion, and the fewest tokens that spell it.
struct Completions::Link {
  uint32_t tokens;
  uint32_t symbol;
  LinkPtr next;

  explicit Link(uint32_t count, uint32_t first = kNever, LinkPtr rest = nullptr)
      : tokens(count), symbol(first), next(std::move(rest)) {}
  ~Link() { release_link(std::move(next)); }
};

std::vector<Successor> successors(const Program& program, const TokenTrie& vocabulary, const Trie& trie,
                                  const Stack& state, uint64_t& work) {
  std::vector<Successor> found;
  Dfa dfa(program);
  std::vector<bool> met;
  dfa.walk(trie, Trie::kRoot, {dfa.add(state.threads())}, [&](TrieIndex node, Dfa::Place place) {
    if (place.state >= met.size()) met.resize(dfa.size());
    if (met[place.state] || vocabulary.text_token(trie, node) == kNever) return true;
    met[place.state] = true;
    found.push_back({vocabulary.text_token(trie, node), dfa[place.state]});
    return true;
  });
  Stepper stepper(program);
  const Moves moves = stepper.expand(state.threads());
  for_each_whole_token(program, moves, [&](TokenId token) {
    found.push_back({token, {program, stepper.take(moves, token)}});
  });
  work += dfa.work();
  return found;
}

Hash outline(const Stack& state, const TokenTrie& vocabulary) {
  Threads threads = state.threads();
  for (Thread& thread : threads) {
    Counts& counts = thread.frame.counts;
    if (counts.most > uint64_t{counts.least} + state.completion_bytes() + vocabulary.longest())
      counts.most = kUnbounded;
  }
  return hash_of(threads);
}

Completions::Completions(const Program& program, const TokenTrie& vocabulary, size_t memo_bytes)
    : program_(program),
      vocabulary_(vocabulary),
      spells_bytes_(vocabulary.single_bytes().includes(vocabulary.held_bytes()) ||
                    vocabulary.single_bytes().includes(program.alphabet())),
      spells_all_(spells_bytes_ || (vocabulary.spells_characters() && !program.is_bytewise)),
      has_exact_bytes_(has_exact_bytes(program)),
      links_(memo_bytes / 2),
      surveys_(memo_bytes / 32 * 15),
      stretches_(memo_bytes / 32) {}

bool Completions::fits(const Stack& state, uint32_t most_tokens) {
  if (spells_all_ && (most_tokens >= kFar || state.completion_bytes() <= most_tokens)) return true;
  if (has_ample_room(state, state.completion_bytes(), 0, most_tokens)) return true;
  const uint32_t count = tokens(state);
  return count != kNever && count <= most_tokens;
}

uint32_t Completions::tokens(const Stack& state) {
  const uint32_t count = text_tokens(state);
  return count == kNever && !spells_all_ ? search(state) : count;
}

// Among the symbols that lead nearest to the end, a byte that long tokens repeat, since it may be filler.
uint32_t Completions::completion_symbol(const Moves& moves) const {
  charge(moves.size());
  std::tuple<uint64_t, uint32_t, uint32_t> best{UINT64_MAX, 0, kNever};
  for (const Move& move : moves) {
    Frame frame = move.after.frame;
    const uint64_t below = move.after.below ? move.after.below->completion_bytes() : 0;
    if (move.kind == EdgeKind::kSpecial || move.kind == EdgeKind::kTokens) {
      const TokenId token =
          move.kind == EdgeKind::kTokens ? program_.token_ranges[move.label].first : move.label;
      best = std::min(best, {below + program_.completion_bytes(frame), UINT32_MAX, kFirstSpecial + token});
    }
    if (move.kind != EdgeKind::kRead) continue;
    program_.spellings.for_each_range(move.label, [&](const ByteRange& range) {
      frame.spelling = range.next;
      const uint64_t bytes =
          below + program_.completion_bytes(frame) + std::max<uint32_t>(range.weight, 1) - 1;
      for (uint32_t byte = range.first; byte <= range.last && bytes <= std::get<0>(best); ++byte) {
        best =
            std::min(best, {bytes, UINT32_MAX - vocabulary_.longest_run(static_cast<uint8_t>(byte)), byte});
      }
    });
  }
  return std::get<2>(best);
}

Completions::LinkPtr Completions::link(uint32_t symbol, uint32_t weight, LinkPtr next) const {
  if (weight > 1) {
    // No token spans a heavy guard, so its weight is there to spend right after it.
    const bool is_spelt =
        next->tokens != kNever && vocabulary_.single_bytes().contains(static_cast<uint8_t>(symbol));
    return std::make_shared<const Link>(is_spelt ? next->tokens + weight : kNever);
  }
  const Trie& trie = vocabulary_.trie();
  uint32_t fewest = symbol >= kFirstSpecial ? next->tokens : kNever;
  TrieIndex node = Trie::kRoot;
  const Link* rest = next.get();
  for (uint32_t byte = symbol; byte < kFirstSpecial; rest = rest->next.get()) {
    node = trie.child(node, static_cast<uint8_t>(byte));
    if (node == Trie::kRoot) break;
    if (vocabulary_.text_token(trie, node) != kNever) fewest = std::min(fewest, rest->tokens);
    byte = rest->symbol;
  }
  return std::make_shared<const Link>(fewest == kNever ? kNever : fewest + 1, symbol, std::move(next));
}

// As much of the text as a token can span.
Completions::LinkPtr Completions::cut_short(const Link& text) const {
  std::vector<const Link*> kept;
  const Link* last = &text;
  for (; last->next && kept.size() < vocabulary_.longest(); last = last->next.get()) kept.push_back(last);
  LinkPtr copy = std::make_shared<const Link>(last->tokens);
  for (const Link* each : std::views::reverse(kept))
    copy = std::make_shared<const Link>(each->tokens, each->symbol, copy);
  return copy;
}

// A thread that is further from the end never catches up, so the shortest completion is the same without it.
Stack Completions::nearest(Threads threads) const {
  if (has_exact_bytes_ && threads.size() > 1) {
    uint64_t fewest = UINT64_MAX;
    for (const Thread& thread : threads) fewest = std::min(fewest, completion_bytes(program_, thread));
    std::erase_if(threads, [&](const Thread& thread) { return completion_bytes(program_, thread) > fewest; });
  }
  return {program_, std::move(threads)};
}

Stack Completions::after(Stepper& stepper, const Moves& moves, uint32_t symbol) const {
  return nearest(symbol < kFirstSpecial ? stepper.read(moves, static_cast<uint8_t>(symbol))
                                        : stepper.take(moves, symbol - kFirstSpecial));
}

uint32_t Completions::first_tokens(Stack state, uint32_t bytes) const {
  Stepper stepper(program_);
  Words text;
  while (text.size() < bytes) {
    const Moves moves = stepper.expand(state.threads());
    if (text.emplace_back(completion_symbol(moves)) == kNever) return kNever;
    state = after(stepper, moves, text.back());
  }
  LinkPtr rest = std::make_shared<const Link>(0);
  for (const uint32_t symbol : std::views::reverse(text)) {
    charge(2);
    rest = link(symbol, 0, std::move(rest));
  }
  return rest->tokens;
}

uint32_t Completions::text_tokens(const Stack& state) {
  if (state.accepts()) return 0;
  if (state.completion_bytes() > kLongestText) {
    return spells_all_ ? static_cast<uint32_t>(std::min<uint64_t>(state.completion_bytes(), kFar)) : kNever;
  }
  Stepper stepper(program_);
  struct Symbol {
    Hash before;
    uint32_t code;
    uint32_t weight;
  };
  std::vector<Symbol> text;
  Stack at = nearest(state.threads());
  LinkPtr rest = links_.find(at.hash());
  while (!rest) {
    const Moves moves = stepper.expand(at.threads());
    if (stepper.ends_with(moves)) {
      rest = std::make_shared<const Link>(0);
      break;
    }
    const uint32_t symbol = completion_symbol(moves);
    if (symbol == kNever) return kNever;
    text.push_back(
        {at.hash(), symbol,
         symbol < kFirstSpecial ? guard_weight(program_, moves, static_cast<uint8_t>(symbol)) : 0});
    const uint64_t before = at.completion_bytes();
    at = after(stepper, moves, symbol);
    if (at.completion_bytes() >= before) return kNever;  // Only in a forged program.
    text.back().weight = std::min(text.back().weight, static_cast<uint32_t>(before - at.completion_bytes()));
    rest = at.accepts() ? std::make_shared<const Link>(0) : links_.find(at.hash());
  }
  for (size_t i = text.size(); i-- > 0;) {
    charge(2);
    rest = link(text[i].code, text[i].weight, std::move(rest));
    if (i == kNearStart) rest = cut_short(*rest);
    if (i < kNearStart) links_.insert(text[i].before, rest, sizeof(Link));
  }
  return rest->tokens;
}

void Completions::remember_search(Hash state, uint32_t tokens) {
  links_.insert(search_key(state), std::make_shared<const Link>(tokens), sizeof(Link));
}

// Where the tokens cannot spell the shortest completion: the nearest states from which they can.
uint32_t Completions::search(const Stack& state) {
  if (const LinkPtr known = links_.find(search_key(state.hash()))) return known->tokens;
  std::vector<Stack> layer{state};
  std::vector<Hash> met{state.hash()};
  HashSet seen;
  seen.insert(state.hash());
  uint32_t fewest = kNever;
  uint64_t work = 0;
  for (uint32_t taken = 1; fewest == kNever && !layer.empty() && met.size() <= kMostSearched; ++taken) {
    for (const Stack& from : std::exchange(layer, {})) {
      for (auto& [token, next] : successors(program_, vocabulary_, vocabulary_.atoms(), from, work)) {
        if (!seen.insert(next.hash())) continue;
        met.push_back(next.hash());
        const uint32_t count = text_tokens(next);
        if (count != kNever) fewest = std::min(fewest, taken + count);
        layer.push_back(std::move(next));
      }
    }
  }
  // No budget counts on a way that only the second search finds: it need not find it again a token later.
  if (fewest == kNever && !layer.empty() && search_far(state)) fewest = kFar;
  // If the search ran dry, all that it met is dead too.
  met.resize(layer.empty() ? met.size() : 1);
  for (const Hash each : met) remember_search(each, fewest);
  return fewest;
}

// Goes first where the end is nearest, so that nesting and counts do not lead it astray.
bool Completions::search_far(const Stack& state) {
  std::multimap<uint64_t, Stack> pending{{0, state}};
  HashSet seen;
  uint64_t work = 0;
  while (!pending.empty() && seen.size() <= kMostSearched) {
    const auto nearest_first = pending.extract(pending.begin());
    for (auto& [token, next] :
         successors(program_, vocabulary_, vocabulary_.atoms(), nearest_first.mapped(), work)) {
      if (!seen.insert(outline(next, vocabulary_))) continue;
      if (text_tokens(next) != kNever) return true;
      const uint64_t bytes = next.completion_bytes();
      pending.emplace(bytes, std::move(next));
    }
  }
  return false;
}

void Completions::write(const Stack& state, const Rest& rest, uint32_t most_tokens, MaskWriter& mask) {
  const std::shared_ptr found = survey(state, rest, most_tokens != kUnbounded || !spells_all_);
  for (const auto& [count, tokens] : found->levels) {
    if (count <= most_tokens) mask.add(tokens);
  }
}

std::shared_ptr<const Completions::Survey> Completions::survey(const Stack& state, const Rest& rest,
                                                               bool counts_tokens) {
  const Hash key = state.hash().with(rest.hash()).with(uint64_t{counts_tokens});
  if (auto known = surveys_.find(key)) return known;
  const Trie& trie = vocabulary_.trie();
  Dfa dfa(program_);
  SubtreeSkipper skipper(vocabulary_, dfa, {}, 0);
  std::map<uint32_t, TokenCollector> levels;
  std::vector<TokenCollector*> level_of;  // [state]
  walk_rest(dfa, trie, rest, dfa.add(state.threads()), [&](TrieIndex node, Dfa::Place place) {
    if (place.state >= level_of.size()) level_of.resize(dfa.size());
    TokenCollector*& level = level_of[place.state];
    const Subtree* covered = trie.has_children(node) ? skipper.covered(place.state, node) : nullptr;
    if (covered == nullptr && vocabulary_.text_token(trie, node) == kNever) return true;
    if (level == nullptr) {
      const uint32_t count = counts_tokens ? tokens(dfa[place.state]) : 0;
      level = &levels.try_emplace(count, vocabulary_.mask_words()).first->second;
    }
    level->add(trie.tokens(node));
    if (covered != nullptr) level->add(skipper.tokens(*covered));
    return covered == nullptr;
  });
  levels.erase(kNever);
  const auto made = std::make_shared<Survey>();
  size_t bytes = sizeof(Survey);
  for (auto& [count, collector] : levels) {
    charge(vocabulary_.mask_words() / 64);
    made->levels.emplace_back(count, collector.finish(made->arrays));
    bytes += 2 * sizeof(TokenSet) + made->arrays.back().capacity() * sizeof(uint32_t);
  }
  surveys_.insert(key, made, bytes);
  return made;
}

}  // namespace tokendex
