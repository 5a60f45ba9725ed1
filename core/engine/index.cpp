#include "engine/index.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/fewest_tokens.hpp"
#include "unique/guarded_walk.hpp"

namespace tokendex {
namespace {

constexpr size_t kLeastMemo = size_t{2} << 20;
constexpr size_t kMostMemo = size_t{48} << 20;
constexpr size_t kMemoPerNode = 2048;
constexpr size_t kMemoPerTrieNode = 128;
constexpr uint32_t kBytesOfDenseMask = 10;
constexpr int kFreeText = 24;
constexpr uint64_t kThreadsOfQuickStep = 16;

// Room for a few small partial masks at each node, for whole masks where an edge reads many bytes, and for
// exits all over the trie where free text can follow a rule that may also go on.
size_t suitable_memo(const Program& program, const TokenTrie& vocabulary) {
  std::vector<bool> is_broad(program.spellings.end());
  for (SpellingId id = kFirstSpelling; id < is_broad.size(); ++id) {
    uint32_t bytes = 0;
    program.spellings.for_each_range(id,
                                     [&](const ByteRange& range) { bytes += range.last - range.first + 1; });
    is_broad[id] = bytes >= kBytesOfDenseMask;
  }
  const auto broad = static_cast<size_t>(std::ranges::count_if(program.edges, [&](const Edge& edge) {
    return edge.kind() == EdgeKind::kRead && is_broad[edge.label()];
  }));
  const bool has_many_exits = std::ranges::any_of(program.rules, [](const Rule& rule) {
    return rule.follow.size() >= kFreeText && rule.follow != ByteSet::all();
  });
  const size_t exits = has_many_exits ? kMemoPerTrieNode * vocabulary.trie().size() : 0;
  return std::min(kMostMemo, kLeastMemo + kMemoPerNode * program.nodes.size() +
                                 16 * broad * vocabulary.mask_words() + exits);
}

// How many tokens may come between the next one and the EOS. The budget has room for those two.
uint32_t room_in(const TokenBudget& budget) { return budget.is_bounded() ? budget.tokens - 2 : kUnbounded; }

const TokenPath::Step* step_on_path(const State& state, const TokenBudget& budget) {
  const TokenPath::Step* step = budget.path ? budget.path->steps.find(state.hash()) : nullptr;
  return step != nullptr && step->tokens < budget.tokens ? step : nullptr;
}

}  // namespace

Index::Index(std::shared_ptr<SharedMaskCache> mask_cache, Program program, std::vector<TokenId> eos,
             StoredMasks stored, std::optional<size_t> memo_bytes)
    : mask_cache_(std::move(mask_cache)),
      program_(std::move(program)),
      eos_(std::move(eos)),
      takes_whole_tokens_(std::ranges::any_of(program_.edges, &Edge::takes_token)),
      has_guards_(program_.spellings.heaviest_guard() > 0),
      own_bytes_(program_.bytes() + stored.bytes()),
      memo_bytes_(memo_bytes ? *memo_bytes : suitable_memo(program_, vocabulary())),
      start_(std::make_shared<const State>(State{start_of(program_)})),
      gatherer_(program_, *mask_cache_, std::move(stored), memo_bytes_ / 2),
      completions_(program_, vocabulary(), memo_bytes_ / 16 * 7),
      paths_(memo_bytes_ / 16) {
  require_sound(std::ranges::all_of(eos_, [&](TokenId token) { return token < vocabulary().size(); }));
}

void Index::fill(const StatePtr& state, const TokenBudget& budget, Mask mask) {
  MaskWriter writer(mask);
  if (state && budget.tokens >= 2) {
    if (has_guards_) {
      write_readings(*state, room_in(budget), writer);
    } else {
      write_text(state->stack, room_in(budget), writer);
    }
    vocabulary().drop_special(writer.finish());
    if (takes_whole_tokens_) write_whole_tokens(state->stack, room_in(budget), writer);
    if (const TokenPath::Step* step = step_on_path(*state, budget)) writer.add(step->token);
  }
  for (const TokenId eos : eos_) {
    if (!state || ends_with(state->stack, eos)) writer.add(eos);
  }
  writer.finish();
}

// The four ways give the same tokens. Each is slower than the one before, and holds more often.
void Index::write_text(const Stack& state, uint32_t room, MaskWriter& mask) {
  if (completions_.spells_all()) {
    const std::optional completion = gatherer_.gather(state, mask);
    if (completion && (*completion <= room || room == kUnbounded)) return;
    if (completion && completions_.fit_after_any_token(state, *completion, room)) return;
    mask.restart();
    if (write_around_block(state, room, mask)) return;
    mask.restart();
  }
  completions_.write(state, {}, room, mask);
}

// Inside a prefix-free rule, such as a string, the shortest completion is the rule's and then its caller's.
// If there is room for the first in bytes, only the tokens that leave the rule need to be told apart.
bool Index::write_around_block(const Stack& state, uint32_t room, MaskWriter& mask) {
  const auto& [frame, below] = state.threads()[0];
  if (state.threads().size() > 1 || !below || program_.rule_of(frame.node).follow != ByteSet::all())
    return false;
  uint64_t work = 0;
  const PartialMaskPtr partial = gatherer_.get({}, frame, work);
  const uint64_t inside = gatherer_.write(*partial, frame, mask);
  if (inside > room || inside + below->completion_bytes() > Completions::kLongestText) return false;
  const Stack caller(program_, Stepper(program_).settle(below->threads()));
  if (!completions_.fits(caller, room - static_cast<uint32_t>(inside))) return false;
  if (!partial->exits.empty())
    completions_.write(caller, Rest::after(partial->exits, frame.counts), room, mask);
  return true;
}

void Index::write_readings(const State& state, uint32_t room, MaskWriter& mask) {
  const std::span readings = state.readings();
  write_text(readings[0].stack, room, mask);
  forbid_repeats(readings[0], room, mask.finish());
  for (const State& reading : readings.subspan(1)) {
    Words words(vocabulary().mask_words());
    MaskWriter own(words);
    write_text(reading.stack, room, own);
    forbid_repeats(reading, room, own.finish());
    mask.add(TokenSet{words, {}, {}});
  }
}

void Index::forbid_repeats(const State& state, uint32_t room, Mask mask) {
  if (!spells_all()) {
    Words tokens;
    for_each_bit(mask, [&](TokenId token) { tokens.push_back(token); });
    GuardedWalk walk(program_, vocabulary(), completions_);
    walk.forbid_among(walk.at(state), tokens, room, mask);
    return;
  }
  const auto& [all, after_quote, after_opener, quoted] = vocabulary().table().comma_tokens();
  const WordSpan commas = !state.checker ? after_opener : state.checker->is_in_string() ? after_quote : all;
  if (!state.is_in_doubt() &&
      std::ranges::none_of(commas, [&](TokenId token) { return has_bit(mask, token); }))
    return;
  GuardedWalk walk(program_, vocabulary(), completions_);
  const GuardedWalk::Cursor cursor = walk.at(state);
  if (state.is_in_doubt()) walk.forbid_in_doubt(cursor, room, mask);
  walk.forbid_among(cursor, commas, room, mask);
}

void Index::write_whole_tokens(const Stack& state, uint32_t room, MaskWriter& mask) {
  Stepper stepper(program_);
  const Moves moves = stepper.expand(state.threads());
  Words bounds;  // The tokens between two of them are taken alike.
  for (const Move& move : moves) {
    if (move.kind == EdgeKind::kSpecial) bounds.insert(bounds.end(), {move.label, move.label + 1});
    if (move.kind != EdgeKind::kTokens) continue;
    const TokenRange range = program_.token_ranges[move.label];
    bounds.insert(bounds.end(), {range.first, range.last + 1});
  }
  std::ranges::sort(bounds);
  for (size_t i = 1; i < bounds.size(); ++i) {
    if (bounds[i - 1] == bounds[i] || std::ranges::count(eos_, bounds[i - 1]) > 0) continue;
    Threads after = stepper.take(moves, bounds[i - 1]);
    if (!after.empty() && completions_.fits({program_, std::move(after)}, room))
      mask.add_range(bounds[i - 1], bounds[i]);
  }
}

bool Index::ends_with(const Stack& state, TokenId eos) {
  if (state.accepts() || !takes_whole_tokens_) return state.accepts();
  Stepper stepper(program_);
  return stepper.ends_with(stepper.expand(state.threads()), eos);
}

std::optional<StatePtr> Index::next(const StatePtr& state, const TokenBudget& budget, int64_t token,
                                    bool& is_quick) {
  if (token < 0 || token >= vocabulary().size()) return std::nullopt;
  const auto id = static_cast<TokenId>(token);
  const ByteSpan text = vocabulary().text(id);
  if (text.empty() && std::ranges::count(eos_, id) > 0) {
    return !state || ends_with(state->stack, id) ? std::optional(StatePtr()) : std::nullopt;
  }
  if (!state || budget.tokens < 2) return std::nullopt;
  const TokenPath::Step* step = step_on_path(*state, budget);
  std::optional after = step != nullptr && step->token == id
                            ? after_token(*state, id)
                            : after_token_within(*state, id, room_in(budget), is_quick);
  if (!after) return std::nullopt;
  is_quick &= spells_all() && after->stack.completion_bytes() <= room_in(budget);
  return after->hash() == state->hash() ? state : std::make_shared<const State>(std::move(*after));
}

// Where the token leads: by its text in each reading, and by the edges that take it whole.
std::vector<State> Index::ways(const State& state, TokenId token) {
  std::vector<State> found;
  const ByteSpan text = vocabulary().text(token);
  for (const State& reading : text.empty() ? std::span<const State>() : state.readings()) {
    if (std::optional after = read(reading, text)) found.push_back(std::move(*after));
  }
  if (text.empty() || !program_.token_ranges.empty()) {
    Stepper stepper(program_);
    Threads threads = stepper.take(stepper.expand(state.stack.threads()), token);
    if (!threads.empty()) found.push_back({{program_, std::move(threads)}});
  }
  return found;
}

std::optional<State> Index::after_token(const State& state, TokenId token) {
  std::vector found = ways(state, token);
  return found.empty() ? std::nullopt : std::optional(united(program_, std::move(found)));
}

// A mask has the token if one of its ways fits. All of them together may close by a longer text.
std::optional<State> Index::after_token_within(const State& state, TokenId token, uint32_t room,
                                               bool& is_quick) {
  const auto way_fits = [&](const State& way) {
    return fits(way, room) && (!way.several || completions_.fits(way.stack, room));
  };
  if (!state.several && program_.token_ranges.empty() && !vocabulary().text(token).empty()) {
    std::optional after = read(state, vocabulary().text(token), is_quick);
    if (after && !way_fits(*after)) after.reset();
    return after;
  }
  is_quick = false;
  const std::vector found = ways(state, token);
  const auto fitting = std::ranges::find_if(found, way_fits);
  if (fitting == found.end()) return std::nullopt;
  State all = united(program_, found);
  return fits(all, room) ? std::optional(std::move(all)) : *fitting;
}

std::optional<State> Index::read(const State& state, ByteSpan bytes, bool& is_quick) {
  if (!has_guards_ || (!state.has_checker() && std::ranges::none_of(bytes, is_opener))) {
    Stepper stepper(program_);
    Threads threads = stepper.advance(state.stack.threads(), bytes);
    is_quick &= stepper.spent() <= kThreadsOfQuickStep;
    return threads.empty() ? std::nullopt : std::optional(State{{program_, std::move(threads)}});
  }
  is_quick = false;
  constexpr size_t kBytesPerWalk = 4096;  // A walk keeps each state that it meets.
  State after = state;
  for (size_t start = 0; start < bytes.size(); start += kBytesPerWalk) {
    const ByteSpan some = bytes.subspan(start, std::min(kBytesPerWalk, bytes.size() - start));
    GuardedWalk walk(program_, vocabulary(), completions_);
    std::vector<State> found;
    for (const State& reading : after.readings()) {
      for (const auto& cursor : walk.read_all(walk.at(reading), some)) found.push_back(walk.state(cursor));
    }
    if (found.empty()) return std::nullopt;
    after = united(program_, std::move(found));
  }
  return after;
}

// Whether the program's own way to the end may hold a repeat. Tokens that lack bytes can force any detour.
bool Index::may_repeat(const State& state) const {
  return state.is_in_doubt() || (has_guards_ && !spells_all());
}

bool Index::fits(const State& state, uint32_t most_tokens) {
  if (!may_repeat(state)) return completions_.fits(state.stack, most_tokens);
  GuardedWalk walk(program_, vocabulary(), completions_);
  return std::ranges::any_of(state.readings(),
                             [&](const State& reading) { return walk.fits(walk.at(reading), most_tokens); });
}

StatePtr Index::after_bytes(const State& state, ByteSpan bytes) {
  std::optional after = read(state, bytes);
  return after && fits(*after, kUnbounded) ? std::make_shared<const State>(std::move(*after)) : nullptr;
}

uint32_t Index::completion_tokens(const State& state) {
  uint32_t fewest = kNever;
  for (const State& reading : state.readings())
    fewest = std::min(fewest, completion_tokens_of_reading(reading));
  return fewest;
}

uint32_t Index::completion_tokens_of_reading(const State& state) {
  const uint32_t tokens = completions_.tokens(state.stack);
  if (!may_repeat(state) || tokens >= kFar) return tokens;
  GuardedWalk walk(program_, vocabulary(), completions_);
  const GuardedWalk::Cursor cursor = walk.at(state);
  if (!walk.fits(cursor, kUnbounded)) return kNever;
  uint32_t detour = 0;
  while (!walk.fits(cursor, tokens + detour)) detour = 2 * detour + 1;
  const auto are_few = [&](uint32_t most) { return !walk.fits(cursor, most); };
  return *std::ranges::partition_point(std::views::iota(tokens + detour / 2, tokens + detour + 1), are_few);
}

uint32_t Index::least_tokens(const StatePtr& state, bool search) {
  if (!state) return 0;
  const TokenBudget ample{kUnbounded, search ? path(*state) : nullptr};
  const TokenPath::Step* step = step_on_path(*state, ample);
  const uint32_t tokens = step != nullptr ? step->tokens : completion_tokens(*state);
  return tokens == kNever ? kNever : tokens + 1;
}

std::optional<TokenBudget> Index::budget(const StatePtr& state, uint64_t tokens) {
  if (!state || tokens >= kFar) return TokenBudget{};
  const auto most = static_cast<uint32_t>(tokens);
  if (most > 0 && fits(*state, most - 1)) return TokenBudget{most, nullptr};
  const TokenBudget with_path{most, path(*state)};
  return step_on_path(*state, with_path) != nullptr ? std::optional(with_path) : std::nullopt;
}

std::shared_ptr<const TokenPath> Index::path(const State& state) {
  std::shared_ptr found = paths_.find(state.hash());
  if (found) return found;
  found = std::make_shared<const TokenPath>(find_fewest_tokens(*this, state));
  paths_.insert(state.hash(), found, found->steps.bytes());
  return found;
}

}  // namespace tokendex
