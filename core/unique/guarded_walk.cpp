#include "unique/guarded_walk.hpp"

#include <algorithm>
#include <utility>

#include "base/work_limit.hpp"
#include "unique/member_order.hpp"
#include "unique/scarce_tokens.hpp"

namespace tokendex {
namespace {

// In tokens. A far doubt may end only on the way out, and a search with room to spare could go ever deeper.
// So it first allows this detour, and a longer one only if that was in its way.
constexpr uint64_t kFirstFarDetour = 64;
// A budget may have room for only some orders of an object's members. With so few, each is then tried.
constexpr size_t kFewMembers = 8;
constexpr uint64_t kStepsPerRead = 4;
constexpr uint64_t kStepsPerWaitingPlace = 100;  // For its memory.
constexpr uint32_t kUnknown = kNever - 1;

void forbid_subtree(const Trie& trie, TrieIndex root, Mask mask) {
  uint32_t count = 0;
  trie.all_tokens_from(root, [&](TokenId token) {
    clear_bit(mask, token);
    return ++count > 0;
  });
  charge(1 + count / 32);
}

// A search need not go on from a place that it has met with as many tokens and ticks left. So it does not try
// each length of an indent.
class MetPlaces {
 public:
  bool add(const Stack& stack, const UniquenessChecker& checker, uint32_t room) {
    Hash place = stack.hash();
    uint32_t ticks = 0;
    if (stack.threads().size() == 1) {
      Frame frame = stack.threads()[0].frame;
      ticks = std::exchange(frame.counts.most, 0);
      place = with_frame(hash_below(stack.threads()[0]), frame);
    }
    const auto [left, is_new] = left_.insert(place.with(checker.outline()));
    if (!is_new && left->first >= room && left->second >= ticks) return false;
    *left = {room, ticks};
    return true;
  }

 private:
  HashTable<std::pair<uint32_t, uint32_t>> left_;
};

// Whether the shortest completion ends the doubt. A search stops at the first that does, so a place that
// another has `passed` is no good.
bool ends_doubt(GuardedWalk& walk, const GuardedWalk::Cursor& cursor, HashSet* passed) {
  if (!cursor.checker.is_in_doubt()) return true;
  GuardedWalk::Cursor ahead{cursor.state, cursor.checker};
  while (ahead.checker.is_in_doubt()) {
    const uint32_t byte = walk.completion_byte(ahead);
    if (byte == kNever) return false;
    if (passed != nullptr && ahead.checker.is_in_string()) {
      charge(kStepsPerRead);
      if (!passed->insert(ahead.checker.hash().with(ahead.state))) return false;
    }
    // The comma after a new number would begin the next item's doubt at once.
    ahead.checker.end_number_before(static_cast<uint8_t>(byte));
    if (!ahead.checker.is_in_doubt()) break;
    if (!walk.read(ahead, static_cast<uint8_t>(byte)) || ahead.has_repeated) return false;
  }
  return true;
}

bool can_be_spelt(Completions& completions, const Stack& stack) {
  return completions.spells_all() || completions.text_tokens(stack) != kNever;
}

}  // namespace

GuardedWalk::Cursor GuardedWalk::at(const State& state) {
  return {dfa_.add(state.stack.threads()), state.checker ? *state.checker : UniquenessChecker()};
}

State GuardedWalk::state(const Cursor& cursor) const {
  if (cursor.checker.depth() == 0) return {stack(cursor)};
  const auto checker = std::make_shared<UniquenessChecker>(cursor.checker);
  checker->settle();
  return {stack(cursor), checker};
}

bool GuardedWalk::reads_by_guard(Dfa::State state, uint8_t byte) {
  return guard_weight(program_, dfa_.moves(state), byte) > 0;
}

Dfa::State GuardedWalk::read_only(Dfa::State state, uint8_t byte, bool by_guards) {
  Moves moves = dfa_.moves(state);
  std::erase_if(
      moves, [&](const Move& move) { return (guard_weight(program_, {&move, 1}, byte) > 0) != by_guards; });
  Threads threads = Stepper(program_).read(moves, byte);
  return threads.empty() ? Dfa::kDead : dfa_.add(std::move(threads));
}

bool GuardedWalk::read(Cursor& cursor, uint8_t byte) {
  charge(kStepsPerRead);
  dfa_.keep_small();
  const Dfa::State before = std::exchange(cursor.state, dfa_.next({cursor.state}, byte).state);
  if (cursor.state == Dfa::kDead) return false;
  if (is_opener(byte) && !cursor.checker.is_in_string()) {
    cursor.checker.open(byte, reads_by_guard(before, byte));
    return true;
  }
  const UniquenessChecker::Repeat repeat = cursor.checker.read(byte);
  if (repeat == UniquenessChecker::Repeat::kItem) {
    cursor.state = read_only(before, byte, false);
    cursor.has_repeated = true;
  }
  return repeat != UniquenessChecker::Repeat::kKey && cursor.state != Dfa::kDead;
}

std::vector<GuardedWalk::Cursor> GuardedWalk::read_all(const Cursor& cursor, ByteSpan bytes) {
  std::vector<Cursor> cursors{cursor};
  for (const uint8_t byte : bytes) {
    for (size_t i = 0, count = cursors.size(); i < count; ++i) {
      const Dfa::State before = cursors[i].state;
      const bool was_idle = cursors[i].checker.depth() == 0;
      if (!read(cursors[i], byte)) {
        cursors[i].state = Dfa::kDead;
      } else if (was_idle && cursors[i].checker.depth() > 0) {
        const Dfa::State others = read_only(before, byte, false);
        if (others == Dfa::kDead) continue;
        cursors[i].state = read_only(before, byte, true);
        cursors.push_back({others, UniquenessChecker()});
      }
    }
    std::erase_if(cursors, [](const Cursor& each) { return each.state == Dfa::kDead; });
    // Readings that meet again are one, or they would double with each bracket.
    if (cursors.size() > 1) {
      std::vector<State> states;
      for (const Cursor& each : std::exchange(cursors, {})) states.push_back(state(each));
      const State whole = united(program_, std::move(states));
      for (const State& reading : whole.readings()) cursors.push_back(at(reading));
    }
  }
  return cursors;
}

uint32_t GuardedWalk::completion_byte(const Cursor& cursor) {
  if (cursor.state >= completion_bytes_.size()) completion_bytes_.resize(dfa_.size(), kUnknown);
  uint32_t& byte = completion_bytes_[cursor.state];
  if (byte == kUnknown) {
    const uint32_t symbol = completions_.completion_symbol(dfa_.moves(cursor.state));
    byte = symbol <= UINT8_MAX ? symbol : kNever;
  }
  return byte;
}

bool GuardedWalk::is_safe(const Cursor& cursor) {
  return can_be_spelt(completions_, stack(cursor)) && ends_doubt(*this, cursor, nullptr);
}

GuardedWalk::Verdict GuardedWalk::judge(const Cursor& cursor, uint32_t most_tokens) {
  const std::optional found = unused_.at(cursor.state, cursor.checker);
  if (found && found->unused->is_used_up()) return Verdict::kUsedUp;
  return found && completions_.spells_all() && found->fits(most_tokens) ? Verdict::kFits : Verdict::kUnknown;
}

// Calls `visit(node, cursor)` where the program can read on. The cursor is null if the checker cannot.
template <class Visit>
void GuardedWalk::walk(const Trie& trie, TrieIndex root, const Cursor& from, Visit visit) {
  std::vector<std::pair<TrieIndex, Cursor>> pending{{root, from}};
  while (!pending.empty()) {
    const auto [parent, before] = std::move(pending.back());
    pending.pop_back();
    charge(1 + trie.children(parent).size() / 16);
    for (const TrieIndex node : trie.children(parent)) {
      if (dfa_.next({before.state}, trie.byte(node)).state == Dfa::kDead) continue;
      Cursor cursor = before;
      const Next next = visit(node, read(cursor, trie.byte(node)) ? &cursor : nullptr);
      if (next == Next::kStop) return;
      if (next == Next::kDescend && trie.has_children(node)) pending.emplace_back(node, std::move(cursor));
    }
  }
}

// It never gives up, as that would forbid a valid text. Only the work limit cuts it short.
std::optional<GuardedWalk::Cursor> GuardedWalk::search(const Cursor& start, uint32_t most_tokens, Goal goal) {
  for (Round round{kFirstFarDetour, goal == Goal::kProof ? 0 : kFewMembers};;) {
    if (std::optional found = search_once(start, most_tokens, goal, round)) return found;
    const bool needs_orders = round.lacked_room && round.skipped_order && round.few_members < kFewMembers;
    if (!needs_orders && !round.lacked_detour) return std::nullopt;
    round = {round.far_detour * (round.lacked_detour ? 4 : 1),
             needs_orders ? kFewMembers : round.few_members};
  }
}

// Depth first, an atom at a time. Where it goes first varies with the text, so that it seldom has to pass all
// the earlier items.
std::optional<GuardedWalk::Cursor> GuardedWalk::search_once(const Cursor& start, uint32_t most_tokens,
                                                            Goal goal, Round& round) {
  struct Place {
    Cursor cursor;
    uint32_t tokens;  // That are left,
    uint32_t held;    // and that a far doubt has held back.
    bool may_choose;  // Not in the string in which the search began, as that may be a key.
  };
  const Trie& atoms = vocabulary_.atoms();
  std::vector<Place> pending{{start, most_tokens, 0, false}};
  MetPlaces met;
  HashSet passed;
  std::optional<Cursor> found;
  for (size_t most_pending = 1; !found && !pending.empty();) {
    Place from = std::move(pending.back());
    pending.pop_back();
    if (from.cursor.checker.has_far_doubt()) {
      const uint64_t most = completions_.tokens(stack(from.cursor)) + round.far_detour;
      const auto excess = static_cast<uint32_t>(from.tokens - std::min<uint64_t>(from.tokens, most));
      from.tokens -= excess;
      from.held += excess;
    }
    if (from.tokens == 0) {
      (from.held > 0 ? round.lacked_detour : round.lacked_room) = true;
      continue;
    }
    const uint32_t room = from.tokens - uint32_t{from.tokens < kFar};
    const bool may_choose = from.may_choose || !from.cursor.checker.is_in_string();
    const size_t waiting = pending.size();
    walk(atoms, Trie::kRoot, from.cursor, [&](TrieIndex node, const Cursor* cursor) {
      if (cursor == nullptr) return Next::kPass;
      if (may_choose && is_out_of_order(program_, stack(*cursor), round.few_members)) {
        round.skipped_order = true;
        return Next::kPass;
      }
      if (atoms.tokens(node).empty()) return Next::kDescend;
      if (!completions_.fits(stack(*cursor), room)) {
        const bool would_fit = from.held > 0 && completions_.fits(stack(*cursor), room + from.held);
        (would_fit ? round.lacked_detour : round.lacked_room) = true;
        return Next::kDescend;
      }
      const Verdict verdict = judge(*cursor, room);
      if (verdict == Verdict::kUsedUp) return Next::kPass;
      if (!met.add(stack(*cursor), cursor->checker, room + from.held)) return Next::kDescend;
      if ((verdict == Verdict::kFits && goal == Goal::kProof) ||
          (can_be_spelt(completions_, stack(*cursor)) && ends_doubt(*this, *cursor, &passed))) {
        found = *cursor;
        return Next::kStop;
      }
      pending.push_back({*cursor, room, from.held, may_choose});
      return Next::kDescend;
    });
    if (const size_t added = pending.size() - waiting; added > 1) {
      std::swap(pending[waiting + from.cursor.checker.hash().low % added], pending.back());
    }
    for (; most_pending < pending.size(); ++most_pending) charge(kStepsPerWaitingPlace);
  }
  return found;
}

std::optional<GuardedWalk::Cursor> GuardedWalk::find_safe(const Cursor& cursor, uint32_t most_tokens) {
  if (!completions_.fits(stack(cursor), most_tokens)) return std::nullopt;
  return is_safe(cursor) ? cursor : search(cursor, most_tokens, Goal::kSafePlace);
}

bool GuardedWalk::fits(const Cursor& cursor, uint32_t most_tokens) {
  if (!completions_.fits(stack(cursor), most_tokens)) return false;
  if (const Verdict verdict = judge(cursor, most_tokens); verdict != Verdict::kUnknown)
    return verdict == Verdict::kFits;
  return is_safe(cursor) || search(cursor, most_tokens, Goal::kProof);
}

GuardedWalk::Next GuardedWalk::forbid_at(const Trie& trie, TrieIndex node, const Cursor* cursor,
                                         uint32_t room, Mask mask) {
  if (cursor == nullptr) {
    forbid_subtree(trie, node, mask);
    return Next::kPass;
  }
  if (!cursor->checker.is_in_doubt() && !cursor->has_repeated) return Next::kPass;
  const TokenId first = vocabulary_.text_token(trie, node);
  if (first != kNever && has_bit(mask, first) && !fits(*cursor, room)) {
    for (const TokenId token : trie.tokens(node)) clear_bit(mask, token);
  }
  return Next::kDescend;
}

void GuardedWalk::forbid_below(const Trie& trie, TrieIndex root, const Cursor& cursor, uint32_t room,
                               Mask mask) {
  walk(trie, root, cursor,
       [&](TrieIndex node, const Cursor* after) { return forbid_at(trie, node, after, room, mask); });
}

bool GuardedWalk::forbid_scarce(TrieIndex root, const Cursor& cursor, uint32_t room, Mask mask) {
  const std::optional found =
      cursor.checker.is_in_string() ? unused_.at(cursor.state, cursor.checker) : std::nullopt;
  if (!found || found->recent > 0 || !found->fits(room)) return false;
  const Trie& trie = vocabulary_.trie();
  const ScarceTokens scarce(trie, root, *found->unused);
  for (const TokenId token : scarce.forbidden) clear_bit(mask, token);
  for (const auto& [node, text] : scarce.open) {
    Cursor after = cursor;
    for (const uint8_t byte : text) read(after, byte);
    if (forbid_at(trie, node, &after, room, mask) == Next::kDescend)
      forbid_below(trie, node, after, room, mask);
  }
  return true;
}

void GuardedWalk::forbid_in_doubt(const Cursor& cursor, uint32_t room, Mask mask) {
  const Trie& trie = vocabulary_.trie();
  if (!cursor.checker.is_in_string()) {
    forbid_below(trie, Trie::kRoot, cursor, room, mask);
    return;
  }
  // Where several containers are in doubt, a byte or two mostly leave one.
  if (!forbid_scarce(Trie::kRoot, cursor, room, mask)) {
    walk(trie, Trie::kRoot, cursor, [&](TrieIndex node, const Cursor* after) {
      const Next next = forbid_at(trie, node, after, room, mask);
      return next == Next::kDescend && forbid_scarce(node, *after, room, mask) ? Next::kPass : next;
    });
  }
  forbid_below(vocabulary_.table().comma_tokens().quoted, Trie::kRoot, cursor, room, mask);
}

void GuardedWalk::forbid_among(const Cursor& cursor, WordSpan tokens, uint32_t room, Mask mask) {
  for (const TokenId token : tokens) {
    if (!has_bit(mask, token)) continue;
    const auto can_finish = [&](const Cursor& after) { return fits(after, room); };
    const ByteSpan text = vocabulary_.text(token);
    bool is_allowed = false;
    if (std::ranges::none_of(text, is_opener)) {  // It has one reading.
      Cursor after = cursor;
      is_allowed =
          std::ranges::all_of(text, [&](uint8_t byte) { return read(after, byte); }) && can_finish(after);
    } else {
      is_allowed = std::ranges::any_of(read_all(cursor, text), can_finish);
    }
    if (!is_allowed) clear_bit(mask, token);
  }
}

}  // namespace tokendex
