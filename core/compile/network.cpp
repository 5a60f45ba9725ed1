#include "compile/network.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

#include "base/hash.hpp"
#include "compile/link.hpp"

namespace tokendex {

NodeId Network::add_vertex(RuleId rule, bool accepts) {
  limit.spend(6);
  limit.check_states(vertices.size() + 1);
  vertices.push_back({{}, rule, 0, kNever, accepts});
  return static_cast<NodeId>(vertices.size() - 1);
}

RuleId Network::add_rule() {
  rules.emplace_back();
  return static_cast<RuleId>(rules.size() - 1);
}

NodeId Network::add_stub(const Program& part) {
  const NodeId stub = add_vertex(add_rule());
  vertices[stub].part = &part;
  return stub;
}

Edge Network::tokens(TokenRange range, NodeId target) {
  token_ranges.push_back(range);
  return Edge::of(EdgeKind::kTokens, static_cast<uint32_t>(token_ranges.size() - 1), target);
}

Edge Network::call(NodeId callee, Counts counts, NodeId target, bool ticks) {
  calls.push_back({callee, counts});
  return Edge::of(EdgeKind::kCall, static_cast<uint32_t>(calls.size() - 1), target, ticks);
}

std::optional<NodeId> Network::repeated_body(const Call& call) const {
  const Edges& edges = vertices[call.start].edges;
  if (edges.size() != 1 || edges[0].kind() != EdgeKind::kCall || !edges[0].ticks()) return std::nullopt;
  return calls[edges[0].label()].start;
}

NodeId Network::whole_of(const Call& call) const {
  const Rule& rule = rules[vertices[call.start].rule];
  return rule.is_unordered() ? unordered[rule.diagram].whole : call.start;
}

namespace {

constexpr uint64_t kEndless = kNever;

uint32_t whole_bytes(const Network& network, Network::Members& rule) {
  measure(network, rule);
  const Taken none(rule.diagram);
  const MemberRange all{0, static_cast<uint32_t>(rule.head_bytes.size())};
  if (!none.allows(all)) return kNever;
  const uint32_t shortest = std::ranges::min(rule.diagram.members, {}, &Diagram::Member::bytes).bytes;
  return shortest + none.excess(rule.diagram, all);
}

// [vertex] -> whether `whole_bytes` depends on it.
std::vector<bool> measured_vertices(const Network& network) {
  std::vector<bool> is_measured(network.vertices.size());
  for (const Network::Members& rule : network.unordered) {
    is_measured[rule.separator] = true;
    for (const Diagram::Member& member : rule.diagram.members) is_measured[member.next] = true;
  }
  return is_measured;
}

uint64_t call_bytes(const Network& network, const Call& call) {
  const Network::Vertex& callee = network.vertices[network.whole_of(call)];
  const std::optional body = network.repeated_body(call);
  const uint64_t stride = body ? network.vertices[*body].shortest : network.rules[callee.rule].stride;
  const uint64_t ticks =
      uint64_t{call.counts.least} + network.lengths[callee.lengths].excess(call.counts.least);
  if (callee.shortest == kNever || (ticks > 0 && stride == kNever)) return kEndless;
  return std::min<uint64_t>(callee.shortest + (ticks > 0 ? ticks * stride : 0), kFar);
}

// Dijkstra's search from the accepting vertices, in which a call waits for its callee as for its target.
void find_shortest(Network& network) {
  struct Use {
    NodeId source;
    Edge edge;
  };
  auto& vertices = network.vertices;
  const auto for_each_use = [&](auto visit) {
    for (NodeId source = 0; source < vertices.size(); ++source) {
      for (const Edge& edge : vertices[source].edges) {
        visit(edge.target, Use{source, edge});
        if (edge.kind() != EdgeKind::kCall) continue;
        const Call& call = network.calls[edge.label()];
        visit(network.whole_of(call), Use{source, edge});
        if (const std::optional body = network.repeated_body(call)) visit(*body, Use{source, edge});
      }
    }
  };
  Words firsts(vertices.size() + 2);
  for_each_use([&](NodeId needed, const Use&) { ++firsts[needed + 2]; });
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  network.limit.spend(vertices.size() + firsts.back());
  std::vector<Use> uses(firsts.back());
  for_each_use([&](NodeId needed, const Use& use) { uses[firsts[needed + 1]++] = use; });

  using Candidate = std::pair<uint32_t, NodeId>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  for (NodeId vertex = 0; vertex < vertices.size(); ++vertex) {
    vertices[vertex].shortest = kNever;
    if (vertices[vertex].accepts) queue.emplace(0, vertex);
    if (const Program* part = vertices[vertex].part) queue.emplace(part->nodes[part->start].shortest, vertex);
  }
  const std::vector<bool> is_measured = measured_vertices(network);
  std::vector<Candidate> certain;  // A vertex with one edge has no rival candidate, so it need not queue.
  while (!certain.empty() || !queue.empty()) {
    const auto [bytes, vertex] = certain.empty() ? queue.top() : certain.back();
    certain.empty() ? queue.pop() : certain.pop_back();
    if (vertices[vertex].shortest != kNever) continue;
    vertices[vertex].shortest = bytes;
    if (is_measured[vertex]) {
      Network::Members& rule = network.unordered[network.rules[vertices[vertex].rule].diagram];
      const uint32_t whole = vertices[rule.whole].shortest == kNever ? whole_bytes(network, rule) : kNever;
      if (whole != kNever) queue.emplace(whole, rule.whole);
    }
    for (uint32_t at = firsts[vertex]; at < firsts[vertex + 1]; ++at) {
      const Network::Vertex& source = vertices[uses[at].source];
      const uint32_t through = source.shortest == kNever ? bytes_through(network, uses[at].edge) : kNever;
      if (through == kNever) continue;
      if (source.edges.size() == 1 && !source.accepts) {
        certain.emplace_back(through, uses[at].source);
      } else {
        queue.emplace(through, uses[at].source);
      }
    }
  }
}

}  // namespace

void measure(const Network& network, Network::Members& rule) {
  network.limit.spend(4 + (rule.head_bytes.size() + rule.diagram.arcs.size()) / 4);
  for (size_t i = 0; i < rule.head_bytes.size(); ++i) {
    Diagram::Member& member = rule.diagram.members[i];
    const uint32_t tail = network.vertices[member.next].shortest;
    member.bytes =
        tail == kNever || rule.head_bytes[i] == kNever ? kNever : std::min(rule.head_bytes[i] + tail, kFar);
  }
  const uint32_t again = network.vertices[rule.separator].shortest;
  rule.diagram.separator_bytes = again == kNever ? kNever : again - network.vertices[rule.start].shortest;
}

uint32_t bytes_through(const Network& network, const Edge& edge) {
  uint64_t bytes = 0;
  if (edge.kind() == EdgeKind::kRead && !edge.ticks()) bytes = network.spellings.shortest(edge.label());
  if (edge.kind() == EdgeKind::kCall) bytes = call_bytes(network, network.calls[edge.label()]);
  if (edge.takes_token()) bytes = 1;
  const uint32_t rest = network.vertices[edge.target].shortest;
  return bytes == kEndless || rest == kNever ? kNever
                                             : static_cast<uint32_t>(std::min<uint64_t>(bytes + rest, kFar));
}

ByteSet first_bytes(Network& network, NodeId from) {
  ByteSet bytes;
  SmallVector<NodeId> pending{from};
  HashSet called;
  while (!pending.empty()) {
    const NodeId vertex = pending.back();
    pending.pop_back();
    if (network.vertices[vertex].part != nullptr) bytes.add(first_bytes(*network.vertices[vertex].part));
    network.for_each_first_edge(vertex, [&](const Edge& edge) {
      if (edge.kind() == EdgeKind::kRead) {
        network.spellings.add_first_bytes(edge.label(), bytes);
      } else if (edge.kind() == EdgeKind::kCall) {
        const NodeId callee = network.calls[edge.label()].start;
        if (called.insert(hash_of(callee))) pending.push_back(callee);
      }
    });
  }
  return bytes;
}

void trim(Network& network) {
  find_shortest(network);
  std::vector<std::pair<NodeId, Edge>> dead;
  const bool has_dead_ends = std::ranges::count(network.vertices, kNever, &Network::Vertex::shortest) > 0;
  for (NodeId vertex = 0; has_dead_ends && vertex < network.vertices.size(); ++vertex) {
    for (const Edge& edge : network.vertices[vertex].edges) {
      if (network.vertices[vertex].shortest == kNever || bytes_through(network, edge) == kNever) {
        dead.emplace_back(vertex, edge);
      }
    }
  }
  for (Call& call : network.calls) {
    const std::optional body = network.repeated_body(call);
    if (!body) continue;
    const uint32_t bytes = network.vertices[*body].shortest;
    network.rules[network.vertices[call.start].rule].stride = std::clamp(bytes, 1U, kFar);
    if (bytes == 0) call.counts.least = 0;
  }
  for (const auto& [vertex, edge] : dead) {
    network.limit.spend(network.vertices[vertex].edges.size() / 16);
    network.vertices[vertex].edges.erase(edge);
  }
  for (Network::Vertex& vertex : network.vertices) {
    if (vertex.shortest == 0 && vertex.lengths == 0 && network.rules[vertex.rule].stride == 0)
      vertex.accepts = true;
  }
}

void skip_empty_calls(Network& network) {
  for (Network::Vertex& vertex : network.vertices) {
    for (size_t i = 0; i < vertex.edges.size(); ++i) {
      const Edge edge = vertex.edges[i];
      if (edge.kind() == EdgeKind::kCall && !edge.ticks() &&
          call_bytes(network, network.calls[edge.label()]) == 0) {
        vertex.edges.push_back(Edge::of(EdgeKind::kSkip, 0, edge.target));
      }
    }
  }
}

void find_follow_sets(Network& network) {
  std::vector<std::vector<RuleId>> ends_with(network.rules.size());
  for (const Network::Vertex& vertex : network.vertices) {
    for (const Edge& edge : vertex.edges) {
      if (edge.kind() != EdgeKind::kCall) continue;
      const RuleId callee = network.vertices[network.calls[edge.label()].start].rule;
      if (network.rules[callee].follow == ByteSet::all()) continue;
      network.rules[callee].follow.add(first_bytes(network, edge.target));
      if (network.vertices[edge.target].accepts) ends_with[vertex.rule].push_back(callee);
    }
  }
  std::vector<RuleId> pending(network.rules.size());
  std::iota(pending.begin(), pending.end(), 0);
  while (!pending.empty()) {
    const RuleId caller = pending.back();
    pending.pop_back();
    network.limit.spend(1 + ends_with[caller].size());
    for (const RuleId callee : ends_with[caller]) {
      if (network.rules[callee].follow.add(network.rules[caller].follow)) pending.push_back(callee);
    }
  }
}

}  // namespace tokendex
