#include "program/diagram.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kEndless = uint64_t{1} << 62;

uint64_t sum(uint64_t first, uint64_t second) { return std::min(first + second, kEndless); }

uint32_t clamped(uint64_t bytes) {
  return bytes >= kEndless ? kNever : static_cast<uint32_t>(std::min<uint64_t>(bytes, kFar));
}

// Of a member that is not the first.
uint64_t separated_bytes(const Diagram& diagram, uint32_t member) {
  const uint32_t bytes = diagram.members[member].bytes;
  return bytes == kNever || diagram.separator_bytes == kNever
             ? kEndless
             : std::clamp<uint64_t>(uint64_t{bytes} + diagram.separator_bytes, 1, kFar);
}

uint32_t most_repeats_told_apart(const Diagram& diagram) {
  uint32_t most = 0;
  for (const auto& [state, member, counts] : diagram.endings) {
    if (member != kNever) most = std::max(most, counts.most == kUnbounded ? counts.least : counts.most + 1);
  }
  return most;
}

// Whether the diagram is a chain, in which each key has one member and is either required or optional, and no
// sum of bytes is clamped. Most objects are such.
bool has_independent_keys(const Diagram& diagram) {
  const auto& [members, arcs, endings, separator_bytes, precedences] = diagram;
  uint32_t state = 0;
  uint64_t bytes = 0;
  Words keys((members.size() + 31) / 32);
  for (size_t i = 0; i < arcs.size(); ++i, ++state) {
    const Diagram::Arc arc = arcs[i];
    const uint32_t key = members[arc.member].key;
    if (arc.from != state || arc.to != state + 1 || arc.is_absent != 0 || has_bit(keys, key)) return false;
    set_bit(keys, key);
    if (i + 1 == arcs.size() || arcs[i + 1].from != state) continue;
    const Diagram::Arc other = arcs[++i];
    if (other.to != arc.to || other.member != arc.member || other.is_absent == 0) return false;
  }
  for (uint32_t member = 0; member < members.size(); ++member)
    bytes = sum(bytes, separated_bytes(diagram, member));
  return bytes < kFar && endings.size() == 1 && endings[0].state == state &&
         (endings[0].member == kNever || endings[0].counts == Counts{});
}

}  // namespace

Diagram Diagram::read(Reader& reader) {
  return {reader.array<Member>(), reader.array<Arc>(), reader.array<Ending>(), reader.word()};
}

void Diagram::write(Words& words) const {
  append_array(words, members);
  append_array(words, arcs);
  append_array(words, endings);
  words.push_back(separator_bytes);
}

bool Diagram::is_sound() const {
  const auto is_sound_member = [&](const Member& member) {
    return member.key < members.size() || member.key == kRepeatable;
  };
  const auto is_sound_arc = [&](const Arc& arc) {
    return arc.from < arc.to && arc.to <= arcs.size() && arc.member < members.size() &&
           members[arc.member].key != kRepeatable;
  };
  const auto is_sound_ending = [&](const Ending& ending) {
    return ending.state <= arcs.size() &&
           (ending.member == kNever ||
            (ending.member < members.size() && members[ending.member].key == kRepeatable));
  };
  const auto is_sound_precedence = [&](const Precedence& precedence) {
    return precedence.key < members.size() && precedence.member < members.size();
  };
  return std::ranges::all_of(precedences, is_sound_precedence) &&
         std::ranges::all_of(members, is_sound_member) && std::ranges::all_of(arcs, is_sound_arc) &&
         std::ranges::is_sorted(arcs, {}, &Arc::from) && std::ranges::all_of(endings, is_sound_ending);
}

size_t Diagram::bytes() const {
  return sizeof(Diagram) + sizeof(Member) * members.capacity() + sizeof(Arc) * arcs.capacity() +
         sizeof(Ending) * endings.capacity() + sizeof(Precedence) * precedences.capacity();
}

Taken::Taken(const Diagram& diagram)
    : member_count_(static_cast<uint32_t>(diagram.members.size())),
      bit_words_((member_count_ + 31) / 32),
      words_(size_t{2} * (bit_words_ + member_count_)),
      has_independent_keys_(has_independent_keys(diagram)) {
  evaluate(diagram);
}

TakenPtr Taken::any(const Diagram& diagram) {
  const auto taken = std::make_shared<Taken>(diagram);
  std::ranges::transform(diagram.members, taken->words_.end() - taken->member_count_,
                         &Diagram::Member::bytes);
  taken->is_any_ = true;
  taken->due_bytes_ = 0;
  taken->hash_ = taken->hash_.with(uint64_t{1});
  return taken;
}

// What the arc adds to the text.
uint64_t Taken::arc_bytes(const Diagram& diagram, const Diagram::Arc& arc) const {
  if (has_bit(keys(), diagram.members[arc.member].key)) {
    return arc.is_absent == 0 && has_bit(members(), arc.member) ? 0 : kEndless;
  }
  return arc.is_absent != 0 ? 0 : separated_bytes(diagram, arc.member);
}

// Of the repeats that the ending still needs after so many more.
uint64_t Taken::repeat_bytes(const Diagram& diagram, const Diagram::Ending& ending, uint32_t more) const {
  if (repeated_ != kNever && repeated_ != ending.member) return kEndless;
  if (ending.member == kNever) return more == 0 ? 0 : kEndless;
  const uint64_t count = uint64_t{repeats_} + more;
  if (count > ending.counts.most) return kEndless;
  if (count >= ending.counts.least) return 0;
  const uint64_t each = separated_bytes(diagram, ending.member);
  return each == kEndless ? kEndless : std::min<uint64_t>(each * (ending.counts.least - count), kFar);
}

// The shortest paths to each state and from it give the shortest through each arc.
void Taken::evaluate(const Diagram& diagram) {
  const size_t states = diagram.arcs.size() + 1;
  charge((states + diagram.endings.size() + diagram.members.size() + diagram.precedences.size()) / 4);
  std::vector<uint64_t> paths(2 * states, kEndless);
  const std::span before = std::span(paths).first(states);
  const std::span after = std::span(paths).last(states);
  const std::span through = unordered_through();
  std::ranges::fill(through, kNever);
  const auto offer = [&](uint32_t member, uint64_t others) {
    const uint32_t own = diagram.members[member].bytes;
    if (own != kNever) through[member] = std::min(through[member], clamped(sum(others, own)));
  };

  before[0] = 0;
  for (const Diagram::Arc& arc : diagram.arcs) {
    before[arc.to] = std::min(before[arc.to], sum(before[arc.from], arc_bytes(diagram, arc)));
  }
  for (const Diagram::Ending& ending : diagram.endings) {
    after[ending.state] = std::min(after[ending.state], repeat_bytes(diagram, ending, 0));
    if (ending.member != kNever)
      offer(ending.member, sum(before[ending.state], repeat_bytes(diagram, ending, 1)));
  }
  for (const Diagram::Arc& arc : std::views::reverse(diagram.arcs)) {
    after[arc.from] = std::min(after[arc.from], sum(arc_bytes(diagram, arc), after[arc.to]));
    if (arc.is_absent == 0 && !has_bit(keys(), diagram.members[arc.member].key)) {
      offer(arc.member, sum(before[arc.from], after[arc.to]));
    }
  }
  due_bytes_ = std::min(clamped(after[0]), kFar);
  apply_precedences(diagram);
}

// With independent keys, a member that is taken shortens every way to the end alike.
void Taken::evaluate_after(const Diagram& diagram, uint32_t member) {
  charge((diagram.members.size() + diagram.precedences.size()) / 16);
  const std::span through = unordered_through();
  const uint32_t saved =
      due_bytes_ - (std::exchange(through[member], kNever) - diagram.members[member].bytes);
  for (uint32_t& bytes : through) bytes -= bytes == kNever ? 0 : saved;
  due_bytes_ -= saved;
  apply_precedences(diagram);
}

void Taken::apply_precedences(const Diagram& diagram) {
  const std::span through = std::span(words_).last(member_count_);
  std::ranges::copy(unordered_through(), through.begin());
  for (const auto& [key, member] : diagram.precedences) {
    if (!has_bit(keys(), key)) through[member] = kNever;
  }
  uint32_t most = due_bytes_;
  for (const uint32_t each : through) most = std::max(most, each == kNever ? 0 : each);
  most_due_bytes_ = most;
  hash_ = hash_of(repeated_, repeats_).with_all(members());
}

uint32_t Taken::excess(const Diagram& diagram, MemberRange range) const {
  const WordSpan through = this->through();
  charge(std::min<size_t>(range.stop - range.first, through.size()) / 64);
  uint32_t fewest = kFar;
  uint32_t shortest = kFar;
  for (size_t member = range.first; member < std::min<size_t>(range.stop, through.size()); ++member) {
    fewest = std::min(fewest, through[member]);
    shortest = std::min(shortest, diagram.members[member].bytes);
  }
  return fewest - std::min(shortest, fewest);
}

TakenPtr Taken::with(const Diagram& diagram, uint32_t member) const {
  const bool repeats = diagram.members[member].key == Diagram::kRepeatable;
  const bool counts = repeats && repeats_ < most_repeats_told_apart(diagram);
  if (is_any_ || (member == repeated_ && !counts)) return nullptr;
  const auto next = std::make_shared<Taken>(*this);
  if (repeats) {
    next->repeated_ = member;
    next->repeats_ += uint32_t{counts};
  } else {
    set_bit(next->words_, member);
    set_bit(std::span(next->words_).subspan(bit_words_), diagram.members[member].key);
  }
  if (has_independent_keys_ && !repeats) {
    next->evaluate_after(diagram, member);
  } else {
    next->evaluate(diagram);
  }
  return next;
}

TakenPtr Taken::united(const Diagram& diagram, const Taken& other) const {
  if (repeated_ != other.repeated_ || repeats_ != other.repeats_ || !std::ranges::equal(keys(), other.keys()))
    return nullptr;
  Words differing(members().begin(), members().end());
  for (size_t i = 0; i < differing.size(); ++i) differing[i] ^= other.members()[i];
  uint32_t key = kNever;
  bool is_one_key = true;
  for_each_bit(differing, [&](uint32_t member) {
    is_one_key &= key == kNever || key == diagram.members[member].key;
    key = diagram.members[member].key;
  });
  if (!is_one_key) return nullptr;
  const auto both = std::make_shared<Taken>(*this);
  for (size_t i = 0; i < differing.size(); ++i) both->words_[i] |= differing[i];
  both->evaluate(diagram);
  return both;
}

}  // namespace tokendex
