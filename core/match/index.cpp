#include "match/index.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"

namespace tokendex {
namespace {

constexpr size_t kLeastMemo = size_t{2} << 20;
constexpr size_t kMostMemo = size_t{48} << 20;
constexpr size_t kMemoPerNode = 2048;
constexpr size_t kMemoPerTrieNode = 128;
constexpr uint32_t kManyBytes = 10;
constexpr int kFreeText = 24;

// Room for a few small pieces at each node, for whole masks where an edge reads many bytes, and for exits all
// over the trie where free text can follow a rule that may also go on.
size_t suitable_memo(const Program& program, const Lexicon& lexicon) {
  std::vector<bool> is_broad(program.spellings.end());
  for (SpellingId id = kFirstSpelling; id < is_broad.size(); ++id) {
    uint32_t bytes = 0;
    program.spellings.for_each_range(id,
                                     [&](const ByteRange& range) { bytes += range.last - range.first + 1; });
    is_broad[id] = bytes >= kManyBytes;
  }
  const auto broad = static_cast<size_t>(std::ranges::count_if(program.edges, [&](const Edge& edge) {
    return edge.kind() == EdgeKind::kRead && is_broad[edge.label()];
  }));
  const bool has_many_exits = std::ranges::any_of(program.rules, [](const Rule& rule) {
    return rule.follow.size() >= kFreeText && rule.follow != ByteSet::all();
  });
  const size_t exits = has_many_exits ? kMemoPerTrieNode * lexicon.trie().size() : 0;
  return std::min(kMostMemo, kLeastMemo + kMemoPerNode * program.nodes.size() +
                                 16 * broad * lexicon.mask_words() + exits);
}

bool is_special(const Edge& edge) {
  return edge.kind() == EdgeKind::kSpecial || edge.kind() == EdgeKind::kEos;
}

// How many tokens may come between the next one and the EOS. The allowance has room for those two.
uint32_t room_in(const Allowance& allowance) {
  return allowance.is_bounded() ? allowance.tokens - 2 : kUnbounded;
}

const Plan::Step* planned_step(const Stack& state, const Allowance& allowance) {
  const Plan::Step* step = allowance.plan ? allowance.plan->steps.find(state.hash()) : nullptr;
  return step != nullptr && step->tokens < allowance.tokens ? step : nullptr;
}

}  // namespace

Index::Index(std::shared_ptr<Library> library, Program program, std::vector<TokenId> eos, StoredPieces stored,
             std::optional<size_t> memo_bytes)
    : library_(std::move(library)),
      program_(std::move(program)),
      eos_(std::move(eos)),
      has_specials_(std::ranges::any_of(program_.edges, is_special)),
      own_bytes_(program_.bytes() + stored.bytes()),
      memo_bytes_(memo_bytes ? *memo_bytes : suitable_memo(program_, lexicon())),
      start_(std::make_shared<const Stack>(
          program_, Stepper(program_).settle({{{program_.start, kSpelt, {}}, nullptr}}))),
      pieces_(program_, *library_, std::move(stored), memo_bytes_ / 2),
      closings_(program_, lexicon(), memo_bytes_ / 16 * 7),
      plans_(memo_bytes_ / 16) {
  require_sound(std::ranges::all_of(eos_, [&](TokenId token) { return token < lexicon().size(); }));
}

void Index::fill(const StackPtr& state, const Allowance& allowance, Mask mask) {
  MaskWriter writer(mask);
  if (state && allowance.tokens >= 2) {
    write_text(*state, room_in(allowance), writer);
    if (has_specials_) write_specials(*state, room_in(allowance), writer);
    if (const Plan::Step* step = planned_step(*state, allowance)) writer.add(step->token);
  }
  for (const TokenId eos : eos_) {
    if (!state || ends_with(*state, eos)) writer.add(eos);
  }
  writer.finish();
}

// The three ways give the same tokens. Each is slower than the one before, and holds more often.
void Index::write_text(const Stack& state, uint32_t room, MaskWriter& mask) {
  if (closings_.spells_all()) {
    const std::optional closing = pieces_.gather(state, mask);
    if (closing && (*closing <= room || room == kUnbounded)) return;
    mask.restart();
    if (write_around_block(state, room, mask)) return;
    mask.restart();
  }
  closings_.write(state, {}, room, mask);
}

// Inside a prefix-free rule, such as a string, the closing text is the rule's and then its caller's. If
// there is room for the first in bytes, only the tokens that leave the rule need to be told apart.
bool Index::write_around_block(const Stack& state, uint32_t room, MaskWriter& mask) {
  const auto& [frame, below] = state.threads()[0];
  if (state.threads().size() > 1 || !below || program_.rule_of(frame.node).follow != ByteSet::all())
    return false;
  uint64_t work = 0;
  const PiecePtr piece = pieces_.get({}, frame, work);
  const uint64_t inside = pieces_.write(*piece, frame, mask);
  if (inside > room || inside + below->closing_bytes() > Closings::kLongestText) return false;
  const Stack caller(program_, Stepper(program_).settle(below->threads()));
  if (!closings_.fits(caller, room - static_cast<uint32_t>(inside))) return false;
  if (!piece->exits.empty()) closings_.write(caller, Rest::after(piece->exits, frame.counts), room, mask);
  return true;
}

void Index::write_specials(const Stack& state, uint32_t room, MaskWriter& mask) {
  Stepper stepper(program_);
  const Moves moves = stepper.expand(state.threads());
  for_each_special(moves, [&](TokenId token) {
    if (closings_.fits({program_, stepper.take(moves, token)}, room)) mask.add(token);
  });
}

bool Index::ends_with(const Stack& state, TokenId eos) {
  if (state.accepts() || !has_specials_) return state.accepts();
  Stepper stepper(program_);
  return stepper.ends_with(stepper.expand(state.threads()), eos);
}

std::optional<StackPtr> Index::next(const StackPtr& state, const Allowance& allowance, int64_t token) {
  if (token < 0 || token >= lexicon().size()) return std::nullopt;
  const auto id = static_cast<TokenId>(token);
  const ByteSpan text = lexicon().text(id);
  if (text.empty() && std::ranges::count(eos_, id) > 0) {
    return !state || ends_with(*state, id) ? std::optional(StackPtr()) : std::nullopt;
  }
  if (!state || allowance.tokens < 2) return std::nullopt;
  Stepper stepper(program_);
  Threads threads = text.empty() ? stepper.take(stepper.expand(state->threads()), id)
                                 : stepper.advance(state->threads(), text);
  if (threads.empty()) return std::nullopt;
  Stack after(program_, std::move(threads));
  const Plan::Step* step = planned_step(*state, allowance);
  if ((step == nullptr || step->token != id) && !closings_.fits(after, room_in(allowance)))
    return std::nullopt;
  return after.hash() == state->hash() ? state : std::make_shared<const Stack>(std::move(after));
}

StackPtr Index::after_bytes(const Stack& state, ByteSpan bytes) {
  Threads threads = Stepper(program_).advance(state.threads(), bytes);
  if (threads.empty()) return nullptr;
  const auto after = std::make_shared<const Stack>(program_, std::move(threads));
  return closings_.fits(*after, kUnbounded) ? after : nullptr;
}

uint32_t Index::least_tokens(const StackPtr& state, bool search) {
  if (!state) return 0;
  const Allowance ample{kUnbounded, search ? plan(*state) : nullptr};
  const Plan::Step* step = planned_step(*state, ample);
  const uint32_t tokens = step != nullptr ? step->tokens : closings_.tokens(*state);
  return tokens == kNever ? kNever : tokens + 1;
}

std::optional<Allowance> Index::allowance(const StackPtr& state, uint64_t tokens) {
  if (!state || tokens >= kFar) return Allowance{};
  const auto most = static_cast<uint32_t>(tokens);
  if (most > 0 && closings_.fits(*state, most - 1)) return Allowance{most, nullptr};
  const Allowance planned{most, plan(*state)};
  return planned_step(*state, planned) != nullptr ? std::optional(planned) : std::nullopt;
}

std::shared_ptr<const Plan> Index::plan(const Stack& state) {
  std::shared_ptr found = plans_.find(state.hash());
  if (found) return found;
  found = std::make_shared<const Plan>(find_plan(program_, lexicon(), closings_, state));
  plans_.insert(state.hash(), found, found->steps.bytes());
  return found;
}

}  // namespace tokendex
