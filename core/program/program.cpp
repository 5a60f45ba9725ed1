#include "program/program.hpp"

#include <algorithm>
#include <utility>

namespace tokendex {
namespace {

void require_offsets(const Words& firsts, size_t total) {
  require_sound(!firsts.empty() && firsts.back() == total && std::ranges::is_sorted(firsts));
}

// A frame keeps its members along an edge, so no edge leaves an unordered rule or enters one.
bool is_sound(NodeId source, const Edge& edge, const Program& program, uint32_t token_count) {
  const Rule& rule = program.rule_of(source);
  if (edge.target >= program.node_count() || program.rule_of(edge.target).diagram != rule.diagram)
    return false;
  switch (edge.kind()) {
    case EdgeKind::kRead:
      return edge.label() != kSpelt && edge.label() < program.spellings.end();
    case EdgeKind::kSkip:
      return !edge.ticks();
    case EdgeKind::kCall:
      return edge.label() < program.calls.size();
    case EdgeKind::kSpecial:
    case EdgeKind::kEos:
      return edge.label() < token_count;
    case EdgeKind::kTokens:
      return edge.label() < program.token_ranges.size();
    case EdgeKind::kTake:
      return rule.is_unordered() && edge.label() < program.diagram_of(source).members.size();
  }
  return false;
}

void require_sound_members(const Program& program) {
  for (uint32_t diagram = 0; diagram < program.diagrams.size(); ++diagram) {
    for (const Diagram::Member& member : program.diagrams[diagram].members) {
      require_sound(member.bytes == kNever ||
                    (member.next < program.node_count() && program.rule_of(member.next).diagram == diagram));
    }
  }
}

}  // namespace

Spellings Spellings::read(Reader& reader) {
  const auto firsts = reader.array<uint32_t>();
  const auto ranges = reader.array<ByteRange>();
  require_offsets(firsts, ranges.size());
  Spellings spellings;
  spellings.ranges_.reserve(ranges.size());
  for (size_t state = 0; state + 1 < firsts.size(); ++state) {
    const auto own = std::span(ranges).subspan(firsts[state], firsts[state + 1] - firsts[state]);
    int last = -1;
    for (const ByteRange& range : own) {
      require_sound(last < range.first && range.first <= range.last && range.next < spellings.end());
      last = range.last;
    }
    require_sound(!own.empty());
    spellings.add(own);
  }
  return spellings;
}

void Spellings::write(Words& words) const {
  append_array(words, firsts_);
  append_array(words, ranges_);
}

SpellingId Spellings::add(std::span<const ByteRange> ranges) {
  uint32_t fewest = kFar;
  for (const ByteRange& range : ranges)
    fewest = std::min(fewest, std::max<uint32_t>(range.weight, 1) + shortest(range.next));
  ranges_.insert(ranges_.end(), ranges.begin(), ranges.end());
  firsts_.push_back(static_cast<uint32_t>(ranges_.size()));
  shortest_.push_back(fewest);
  return end() - 1;
}

uint32_t Spellings::heaviest_guard() const {
  return ranges_.empty() ? 0 : std::ranges::max(ranges_, {}, &ByteRange::weight).weight;
}

LengthsTable LengthsTable::read(Reader& reader) {
  LengthsTable table;
  table.firsts_ = reader.array<uint32_t>();
  table.rows_ = reader.array<uint32_t>();
  require_offsets(table.firsts_, table.rows_.size());
  require_sound(table.size() > 0);
  for (LengthsId id = 0; id < table.size(); ++id) require_sound(Lengths::is_sound(table[id].row()));
  return table;
}

void LengthsTable::write(Words& words) const {
  append_array(words, firsts_);
  append_array(words, rows_);
}

LengthsId LengthsTable::add(WordSpan row) {
  rows_.insert(rows_.end(), row.begin(), row.end());
  firsts_.push_back(static_cast<uint32_t>(rows_.size()));
  return size() - 1;
}

Program Program::read(Reader& reader, uint32_t token_count) {
  Program program;
  program.start = reader.word();
  program.nodes = reader.array<Node>();
  program.edges = reader.array<Edge>();
  program.calls = reader.array<Call>();
  program.rules = reader.array<Rule>();
  program.spellings = Spellings::read(reader);
  program.lengths = LengthsTable::read(reader);
  program.token_ranges = reader.array<TokenRange>();
  std::vector<Diagram> diagrams;
  for (uint32_t count = reader.word(); count > 0; --count) diagrams.push_back(Diagram::read(reader));
  const bool has_precedences = !reader.at_end();  // Version 2 ends here.
  for (Diagram& diagram : diagrams) {
    if (has_precedences) diagram.precedences = reader.array<Diagram::Precedence>();
    require_sound(diagram.is_sound());
    program.add_diagram(std::move(diagram));
  }

  for (const Rule& rule : program.rules) {
    require_sound(rule.stride <= kFar && (!rule.is_unordered() || rule.diagram < program.diagrams.size()));
  }
  require_sound(program.nodes.size() > 1 && program.start < program.node_count());
  require_sound(program.nodes[0].first_edge == 0 && program.nodes.back().first_edge == program.edges.size());
  for (NodeId id = 0; id < program.node_count(); ++id) {
    const Node& node = program.nodes[id];
    require_sound(node.first_edge <= program.nodes[id + 1].first_edge && node.shortest <= kFar &&
                  node.rule() < program.rules.size() && node.lengths < program.lengths.size());
    require_sound(node.lengths == 0 || !program.rule_of(id).is_unordered() ||
                  MemberRange::is_row(program.lengths[node.lengths].row()));
  }
  for (NodeId id = 0; id < program.node_count(); ++id) {
    for (const Edge& edge : program.edges_of(id)) require_sound(is_sound(id, edge, program, token_count));
  }
  for (const Call& call : program.calls) {
    require_sound(call.start < program.node_count() && call.counts.least <= call.counts.most &&
                  call.counts.least <= kMostCount && call.counts.most != kAnyBound);
  }
  for (const TokenRange& range : program.token_ranges) {
    require_sound(range.first <= range.last && range.last < token_count);
  }
  require_sound_members(program);
  return program;
}

void Program::write(Words& words) const {
  words.push_back(start);
  append_array(words, nodes);
  append_array(words, edges);
  append_array(words, calls);
  append_array(words, rules);
  spellings.write(words);
  lengths.write(words);
  append_array(words, token_ranges);
  words.push_back(static_cast<uint32_t>(diagrams.size()));
  for (const Diagram& diagram : diagrams) diagram.write(words);
  for (const Diagram& diagram : diagrams) append_array(words, diagram.precedences);
}

size_t Program::bytes() const {
  size_t total = sizeof(Node) * nodes.capacity() + sizeof(Edge) * edges.capacity() +
                 sizeof(Call) * calls.capacity() + sizeof(Rule) * rules.capacity();
  for (const Diagram& diagram : diagrams)
    total += diagram.bytes() + sizeof(Taken) + 9 * diagram.members.size();
  return total + spellings.bytes() + lengths.bytes();
}

void Program::add_diagram(Diagram diagram) {
  none_taken.emplace_back(diagram);
  diagrams.push_back(std::move(diagram));
}

bool Program::take(Frame& frame, uint32_t member) const {
  const Taken& taken = taken_in(frame);
  if (frame.counts.is_tally() || !taken.allows({member, member + 1})) return false;
  const Diagram& diagram = diagram_of(frame.node);
  if (TakenPtr more = taken.with(diagram, member)) frame.taken = std::move(more);
  frame.node = diagram.members[member].next;
  return true;
}

uint64_t Program::completion_bytes(const Frame& frame) const {
  const Node& node = nodes[frame.node];
  const uint64_t own = uint64_t{node.shortest} + spellings.shortest(frame.spelling);
  if (rules[node.rule()].is_unordered()) {
    if (frame.counts.is_tally()) return own;
    if (node.lengths == 0) return own + taken_in(frame).due_bytes();
    return own + taken_in(frame).excess(diagram_of(frame.node), MemberRange::of(lengths[node.lengths].row()));
  }
  uint64_t ticks = frame.counts.due();
  if (node.lengths != 0) ticks += lengths[node.lengths].excess(frame.counts.due());
  const uint64_t counted = ticks == 0 ? 0 : std::min<uint64_t>(ticks * rules[node.rule()].stride, kFar);
  return own + counted;
}

ByteSet Program::alphabet() const {
  ByteSet bytes;
  for (const Edge& edge : edges) {
    if (edge.kind() == EdgeKind::kRead && edge.label() < kFirstSpelling)
      spellings.add_first_bytes(edge.label(), bytes);
  }
  for (SpellingId state = kFirstSpelling; state < spellings.end(); ++state) {
    spellings.for_each_range(state, [&](const ByteRange& range) {
      bytes.add_range(range.first, range.last);
      if (range.next != kSpelt && range.next < kFirstSpelling) spellings.add_first_bytes(range.next, bytes);
    });
  }
  return bytes;
}

}  // namespace tokendex
