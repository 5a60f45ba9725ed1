#include "unique/member_order.hpp"

#include <algorithm>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

// The first member that can come next and that every whole set has, or kNever.
uint32_t first_required(const Diagram& diagram, const Taken& taken) {
  charge((diagram.members.size() + diagram.arcs.size()) / 8);
  constexpr uint32_t kUnmet = kNever - 1;
  Words only(diagram.members.size(), kUnmet);  // [key] -> the member that all its arcs have, or kNever
  for (const Diagram::Arc& arc : diagram.arcs) {
    uint32_t& member = only[diagram.members[arc.member].key];
    member = arc.is_absent == 0 && (member == kUnmet || member == arc.member) ? arc.member : kNever;
  }
  const auto found = std::ranges::find_if(
      only, [&](uint32_t member) { return member < kUnmet && taken.allows({member, member + 1}); });
  return found != only.end() ? *found : kNever;
}

}  // namespace

bool is_out_of_order(const Program& program, const Stack& stack, size_t few_members) {
  return std::ranges::all_of(stack.threads(), [&](const Thread& thread) {
    const Frame& frame = thread.frame;
    if (!program.has_members(frame)) return false;
    const Diagram& diagram = program.diagram_of(frame.node);
    const WordSpan row = program.lengths[program.nodes[frame.node].lengths].row();
    if (diagram.members.size() <= few_members || !MemberRange::is_row(row)) return false;
    const uint32_t member = first_required(diagram, program.taken_in(frame));
    const auto [first, stop] = MemberRange::of(row);
    return member != kNever && (member < first || member >= stop);
  });
}

}  // namespace tokendex
