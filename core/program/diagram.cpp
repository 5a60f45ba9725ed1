#include "program/diagram.hpp"

#include <algorithm>
#include <ranges>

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

Taken::Taken(const Diagram& diagram) : members_((diagram.members.size() + 31) / 32), keys_(members_) {
  evaluate(diagram);
}

// What the arc adds to the text.
uint64_t Taken::arc_bytes(const Diagram& diagram, const Diagram::Arc& arc) const {
  if (has_bit(keys_, diagram.members[arc.member].key)) {
    return arc.is_absent == 0 && has_bit(members_, arc.member) ? 0 : kEndless;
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
  through_.assign(diagram.members.size(), kNever);
  const auto offer = [&](uint32_t member, uint64_t others) {
    const uint32_t own = diagram.members[member].bytes;
    if (own != kNever) through_[member] = std::min(through_[member], clamped(sum(others, own)));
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
    if (arc.is_absent == 0 && !has_bit(keys_, diagram.members[arc.member].key)) {
      offer(arc.member, sum(before[arc.from], after[arc.to]));
    }
  }
  for (const auto& [key, member] : diagram.precedences) {
    if (!has_bit(keys_, key)) through_[member] = kNever;
  }

  most_due_bytes_ = due_bytes_ = std::min(clamped(after[0]), kFar);
  for (const uint32_t each : through_) most_due_bytes_ = std::max(most_due_bytes_, each == kNever ? 0 : each);
  hash_ = hash_of(repeated_, repeats_).with_all(members_);
}

bool Taken::allows(MemberRange range) const {
  charge(std::min<size_t>(range.stop - range.first, through_.size()) / 256);
  for (size_t member = range.first; member < std::min<size_t>(range.stop, through_.size()); ++member) {
    if (through_[member] != kNever) return true;
  }
  return false;
}

uint32_t Taken::excess(const Diagram& diagram, MemberRange range) const {
  charge(std::min<size_t>(range.stop - range.first, through_.size()) / 64);
  uint32_t fewest = kFar;
  uint32_t shortest = kFar;
  for (size_t member = range.first; member < std::min<size_t>(range.stop, through_.size()); ++member) {
    fewest = std::min(fewest, through_[member]);
    shortest = std::min(shortest, diagram.members[member].bytes);
  }
  return fewest - std::min(shortest, fewest);
}

TakenPtr Taken::with(const Diagram& diagram, uint32_t member) const {
  const bool repeats = diagram.members[member].key == Diagram::kRepeatable;
  const bool counts = repeats && repeats_ < most_repeats_told_apart(diagram);
  if (member == repeated_ && !counts) return nullptr;
  const auto next = std::make_shared<Taken>(*this);
  if (repeats) {
    next->repeated_ = member;
    next->repeats_ += uint32_t{counts};
  } else {
    set_bit(next->members_, member);
    set_bit(next->keys_, diagram.members[member].key);
  }
  next->evaluate(diagram);
  return next;
}

TakenPtr Taken::united(const Diagram& diagram, const Taken& other) const {
  if (repeated_ != other.repeated_ || repeats_ != other.repeats_ || keys_ != other.keys_) return nullptr;
  Words differing = members_;
  for (size_t i = 0; i < differing.size(); ++i) differing[i] ^= other.members_[i];
  uint32_t key = kNever;
  bool is_one_key = true;
  for_each_bit(differing, [&](uint32_t member) {
    is_one_key &= key == kNever || key == diagram.members[member].key;
    key = diagram.members[member].key;
  });
  if (!is_one_key) return nullptr;
  const auto both = std::make_shared<Taken>(*this);
  for (size_t i = 0; i < differing.size(); ++i) both->members_[i] |= differing[i];
  both->evaluate(diagram);
  return both;
}

}  // namespace tokendex
