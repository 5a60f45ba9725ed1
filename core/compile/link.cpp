#include "compile/link.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <vector>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

// [rule] -> whether the program can end where the rule does.
std::vector<bool> ending_rules(const Program& program) {
  std::vector<std::pair<RuleId, RuleId>> ends_with;
  for (const Edge& edge : program.edges) {
    if (edge.kind() == EdgeKind::kCall && program.nodes[edge.target].accepts()) {
      const NodeId callee = program.calls[edge.label()].start;
      ends_with.emplace_back(program.nodes[edge.target].rule(), program.nodes[callee].rule());
    }
  }
  std::ranges::sort(ends_with);
  std::vector<bool> is_ending(program.rules.size());
  for (std::vector pending{program.nodes[program.start].rule()}; !pending.empty();) {
    const RuleId rule = pending.back();
    pending.pop_back();
    if (is_ending[rule]) continue;
    is_ending[rule] = true;
    for (const auto& [caller, callee] :
         std::ranges::equal_range(ends_with, rule, {}, &std::pair<RuleId, RuleId>::first)) {
      pending.push_back(callee);
    }
  }
  return is_ending;
}

uint32_t size_of(const auto& array) { return static_cast<uint32_t>(array.size()); }

}  // namespace

ByteSet first_bytes(const Program& program) {
  ByteSet bytes;
  HashSet seen;
  for (std::vector pending{program.start}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (!seen.insert(hash_of(node))) continue;
    charge(1 + program.edges_of(node).size() / 4);
    for (const Edge& edge : program.edges_of(node)) {
      if (edge.kind() == EdgeKind::kSkip) pending.push_back(edge.target);
      if (edge.kind() == EdgeKind::kCall) pending.push_back(program.calls[edge.label()].start);
      if (edge.kind() == EdgeKind::kRead) program.spellings.add_first_bytes(edge.label(), bytes);
    }
  }
  return bytes;
}

Words Linker::append_spellings(const Spellings& spellings) {
  Words ids(spellings.end());
  std::iota(ids.begin(), ids.begin() + kFirstSpelling, 0);
  std::vector<ByteRange> ranges;
  for (SpellingId own = kFirstSpelling; own < spellings.end(); ++own) {
    Hash content;
    ranges.clear();
    spellings.for_each_range(own, [&](ByteRange range) {
      range.next = ids[range.next];
      content =
          content.with(uint32_t{range.weight} << 16 | uint32_t{range.last} << 8 | range.first, range.next);
      ranges.push_back(range);
    });
    const auto [id, is_new] = spellings_.insert(content);
    if (is_new) *id = program_.spellings.add(ranges);
    ids[own] = *id;
  }
  return ids;
}

Words Linker::append_lengths(const LengthsTable& lengths) {
  Words ids(lengths.size());
  for (LengthsId own = 1; own < lengths.size(); ++own) {
    const auto [id, is_new] = rows_.insert(Hash{}.with_all(lengths[own].row()));
    if (is_new) *id = program_.lengths.add(lengths[own].row());
    ids[own] = *id;
  }
  return ids;
}

NodeId Linker::append(const Program& part, const ByteSet& follow) {
  const Words spellings = append_spellings(part.spellings);
  const Words rows = append_lengths(part.lengths);
  const NodeId first_node = size_of(program_.nodes);
  const uint32_t first_edge = size_of(program_.edges);
  const RuleId first_rule = size_of(program_.rules);

  for (const Node& node : std::span(part.nodes).first(part.node_count())) {
    program_.nodes.push_back({first_edge + node.first_edge, node.shortest, rows[node.lengths],
                              2 * first_rule + node.rule_and_accepts});
  }
  for (const Edge& edge : part.edges) {
    uint32_t label = edge.label();
    if (edge.kind() == EdgeKind::kRead) label = spellings[label];
    if (edge.kind() == EdgeKind::kCall) label += size_of(program_.calls);
    if (edge.kind() == EdgeKind::kTokens) label += size_of(program_.token_ranges);
    program_.edges.push_back(edge.relabelled(label, first_node + edge.target));
  }
  for (const Call& call : part.calls)
    program_.calls.push_back({first_node + call.start, call.counts, call.is_broad});
  std::ranges::copy(part.token_ranges, std::back_inserter(program_.token_ranges));

  const std::vector<bool> is_ending = ending_rules(part);
  for (RuleId own = 0; own < part.rules.size(); ++own) {
    Rule& rule = program_.rules.emplace_back(part.rules[own]);
    if (is_ending[own]) rule.follow.add(follow);
    if (rule.is_unordered()) rule.diagram += size_of(program_.diagrams);
  }
  for (Diagram diagram : part.diagrams) {
    for (Diagram::Member& member : diagram.members) member.next += member.bytes == kNever ? 0 : first_node;
    program_.diagrams.push_back(std::move(diagram));
  }
  std::ranges::copy(part.none_taken, std::back_inserter(program_.none_taken));
  return first_node + part.start;
}

}  // namespace tokendex
