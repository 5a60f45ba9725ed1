#include "mask/shape_walk.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kMostWork = 50'000;      // On states, all of which it keeps.
constexpr uint32_t kTakenPerNode = 16;      // So many are taken unread in the time that one node is read.
constexpr uint32_t kTokensPerOneRead = 32;  // So few may be read, however few are taken unread.

// Whether the spelling comes to the same state with each character, and ends inside none.
bool treats_alike(const Spellings& spellings, SpellingId start,
                  std::span<const CharacterKinds::Character> characters) {
  charge(characters.size() / 8);
  uint32_t known_lead = 0;
  SpellingId after_lead = start;
  std::optional<SpellingId> common;
  for (const CharacterKinds::Character character : characters) {
    const int last = (static_cast<int>(std::bit_width(character | 1U)) - 1) / 8 * 8;
    if (const uint32_t lead = character & ((1U << last) - 1); std::exchange(known_lead, lead) != lead) {
      after_lead = start;
      for (int shift = 0; shift < last && after_lead != kNever; shift += 8) {
        after_lead = spellings.next(after_lead, static_cast<uint8_t>(lead >> shift));
        if (after_lead == kSpelt) return false;
      }
    }
    const SpellingId end =
        after_lead == kNever ? kNever : spellings.next(after_lead, static_cast<uint8_t>(character >> last));
    if (common.value_or(end) != end) return false;
    common = end;
  }
  return true;
}

class ShapeWalk {
 public:
  ShapeWalk(const Program& program, const TokenTable& table, Dfa& dfa, Dfa::State start,
            const ByteSet& follow, ExitsOf exits_of)
      : spellings_(program.spellings),
        table_(table),
        dfa_(dfa),
        start_(start),
        follow_(follow),
        exits_of_(exits_of) {}

  std::optional<ShapeFindings> walk() {
    const bool is_done = take_shapes() && read_the_rest();
    dfa_.spend(nodes_);
    return is_done ? std::optional(std::move(found_)) : std::nullopt;
  }

 private:
  // What the characters of a kind do in a state.
  struct Step {
    Dfa::Place place;
    bool is_known = false;
    bool is_mixed = false;
    bool may_leave = false;
  };

  bool take_shapes();
  bool read_the_rest();
  Step step(Dfa::State state, uint8_t kind);
  bool is_mixed(SpellingId spelling, uint8_t kind);

  const Spellings& spellings_;
  const TokenTable& table_;
  Dfa& dfa_;
  Dfa::State start_;
  const ByteSet& follow_;
  ExitsOf exits_of_;
  Words rows_;  // [state] -> 1 + its row of steps, or 0
  std::vector<std::array<Step, CharacterKinds::kKinds>> steps_;
  HashTable<bool> mixed_;
  std::vector<std::span<const TokenId>> unsettled_;  // By their shapes.
  size_t to_read_ = 0;
  ShapeFindings found_;
  uint64_t nodes_ = 0;
};

bool ShapeWalk::take_shapes() {
  struct Prefix {
    Dfa::Place place;
    bool may_have_left = false;
  };
  const Shapes& shapes = table_.shapes();
  std::array<Prefix, UINT8_MAX + 1> prefixes{{{{start_}}}};  // [length]
  size_t taken = 0;
  found_.inside.reserve(shapes.size());
  for (ShapeIndex at = 0; at < shapes.size(); ++nodes_) {
    if (dfa_.work() > kMostWork || 2 * to_read_ > table_.size()) return false;
    const Shape& shape = shapes[at];
    const Prefix before = prefixes[shape.length - 1];
    const Step next = step(before.place.state, shape.kind);
    const bool is_dead = next.place.state == Dfa::kDead;
    const bool may_have_left = before.may_have_left || (next.may_leave && shape.length > 1);
    if (next.is_mixed || (may_have_left && (is_dead || exits_of_ == ExitsOf::kAllTokens))) {
      to_read_ += unsettled_.emplace_back(shapes.tokens(at, shape.end)).size();
      at = shape.end;
    } else if (is_dead) {
      at = shape.end;
    } else {
      const Dfa::Place place{next.place.state, before.place.ticks + next.place.ticks};
      prefixes[shape.length] = {place, may_have_left};
      const std::span tokens = shapes.tokens(at, at + 1);
      if (!tokens.empty()) found_.inside.push_back({tokens, shape.length, place});
      taken += tokens.size();
      ++at;
    }
  }
  if (to_read_ > taken + table_.size() / kTokensPerOneRead) return false;
  nodes_ += to_read_ + taken / kTakenPerNode;
  return true;
}

bool ShapeWalk::read_the_rest() {
  struct Text {
    const TokenId& token;
    ByteSpan text;
    uint8_t first;
  };
  // They lie all over the memory. In a loop of their own, many are fetched at once.
  std::vector<Text> texts;
  texts.reserve(to_read_);
  for (const std::span<const TokenId> tokens : unsettled_) {
    for (const TokenId& token : tokens) {
      const ByteSpan text = table_.bytes(token);
      texts.push_back({token, text, text[0]});
    }
  }
  const Trie& trie = table_.trie();
  std::vector<std::pair<size_t, Dfa::Place>> returns;  // Each before a byte of the token.
  for (const auto& [token, text, first] : texts) {
    if (dfa_.work() > kMostWork) return false;
    Dfa::Place place = dfa_.next({start_}, first);
    returns.clear();
    for (size_t at = 1; at < text.size() && place.state != Dfa::kDead; ++at) {
      if (follow_.contains(text[at]) && dfa_[place.state].accepts()) returns.emplace_back(at, place);
      place = dfa_.next(place, text[at]);
    }
    if (place.state != Dfa::kDead) {
      found_.inside.push_back({{&token, 1}, characters_in(text), place});
      if (exits_of_ == ExitsOf::kOthers) continue;
    }
    TrieIndex node = Trie::kRoot;
    size_t depth = 0;
    for (const auto& [at, before] : returns) {
      for (; depth <= at; ++depth) node = trie.child(node, text[depth]);
      found_.leaving.push_back({node, before});
    }
    nodes_ += depth;
  }
  return true;
}

ShapeWalk::Step ShapeWalk::step(Dfa::State state, uint8_t kind) {
  if (state >= rows_.size()) rows_.resize(dfa_.size());
  if (rows_[state] == 0) {
    steps_.emplace_back();
    rows_[state] = static_cast<uint32_t>(steps_.size());
  }
  Step& step = steps_[rows_[state] - 1][kind];
  if (std::exchange(step.is_known, true)) return step;
  const Moves& moves = dfa_.moves(state);
  charge(moves.size() / 4);
  step.is_mixed = kind == CharacterKinds::kIrregular || std::ranges::any_of(moves, [&](const Move& move) {
                    return move.kind == EdgeKind::kRead && is_mixed(move.label, kind);
                  });
  if (step.is_mixed) return step;
  step.may_leave = dfa_[state].accepts() && follow_.meets(table_.kinds().first_bytes(kind));
  CharacterKinds::Character character = table_.kinds().characters(kind)[0];
  step.place = dfa_.next({state}, static_cast<uint8_t>(character));
  while ((character >>= 8) != 0) step.place = dfa_.next(step.place, static_cast<uint8_t>(character));
  return step;
}

bool ShapeWalk::is_mixed(SpellingId spelling, uint8_t kind) {
  const CharacterKinds& kinds = table_.kinds();
  const std::span characters = kinds.characters(kind);
  if (characters.size() == 1 && characters[0] <= UINT8_MAX) return false;
  if (spelling < kFirstSpelling)
    return kinds.first_bytes(kind).contains(static_cast<uint8_t>(spelling - spelling_of_byte(0)));
  const auto [is_mixed, is_new] = mixed_.insert(hash_of_id(uint64_t{spelling} << 8 | kind));
  if (is_new) *is_mixed = !treats_alike(spellings_, spelling, characters);
  return *is_mixed;
}

}  // namespace

std::optional<ShapeFindings> walk_shapes(const Program& program, const TokenTable& table, Dfa& dfa,
                                         Dfa::State start, const ByteSet& follow, ExitsOf exits_of) {
  return ShapeWalk(program, table, dfa, start, follow, exits_of).walk();
}

}  // namespace tokendex
