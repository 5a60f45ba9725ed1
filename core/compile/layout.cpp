// From a finished network to a program.
#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "compile/link.hpp"
#include "compile/network.hpp"

namespace tokendex {
namespace {

// The vertex's edges with its skips followed, if that makes few. A step is quickest where there is no skip.
Edges direct_edges(const Network& network, NodeId vertex) {
  constexpr size_t kFewEdges = 16;
  const Edges& own = network.vertices[vertex].edges;
  const auto is_skip = [](const Edge& edge) { return edge.kind() == EdgeKind::kSkip; };
  if (own.size() > 4 * kFewEdges || std::ranges::none_of(own, is_skip)) return own;
  Edges edges = own;
  for (size_t i = 0; i < edges.size(); ++i) {
    if (!is_skip(edges[i])) continue;
    const Edges& further = network.vertices[edges[i].target].edges;
    if (edges.size() + further.size() > own.size() + kFewEdges) return own;
    for (const Edge& edge : further) {
      if (std::ranges::find(edges, edge) == edges.end()) edges.push_back(edge);
    }
  }
  edges.erase_if(is_skip);
  return edges;
}

// Gives the vertices with broad calls the form that `Call::is_broad` describes.
class BroadCalls {
 public:
  explicit BroadCalls(Network& network) : network_(network) {}

  // False, and the edges stay as they are, if it has none.
  bool isolate(NodeId vertex, Edges& edges) {
    const Rule& rule = network_.rules[network_.vertices[vertex].rule];
    const auto is_broad_call = [&](const Edge& edge) { return is_broad(edge); };
    if (rule.stride != 0 || rule.is_unordered() || std::ranges::none_of(edges, is_broad_call)) return false;
    Edges others = edges;
    others.erase_if(is_broad_call);
    edges.erase_if(std::not_fn(is_broad_call));
    if (others.empty()) return true;
    const NodeId rest = network_.add_vertex(network_.vertices[vertex].rule);
    for (const Edge& edge : others) {
      network_.vertices[rest].shortest =
          std::min(network_.vertices[rest].shortest, bytes_through(network_, edge));
    }
    network_.vertices[rest].edges = std::move(others);
    edges.push_back(Edge::of(EdgeKind::kSkip, 0, rest));
    return true;
  }

 private:
  bool is_broad(const Edge& edge) {
    constexpr int kManyBytes = 24;
    if (edge.kind() != EdgeKind::kCall) return false;
    const NodeId callee = network_.calls[edge.label()].start;
    const auto [known, is_new] = known_.insert(hash_of(callee));
    if (is_new) *known = uint32_t{first_bytes(network_, callee).size() >= kManyBytes};
    return *known != 0;
  }

  Network& network_;
  HashTable<uint32_t> known_;
};

void link_parts(Network& network, const std::vector<NodeId>& vertex_of, Program& program) {
  Linker linker(program);
  HashTable<NodeId> starts;
  for (size_t call = 0, count = program.calls.size(); call < count; ++call) {
    const Network::Vertex& stub = network.vertices[vertex_of[program.calls[call].start]];
    if (stub.part == nullptr) continue;
    const auto [start, is_new] = starts.insert(hash_of(stub.rule));
    if (is_new) {
      network.limit.spend(stub.part->nodes.size() / 4);
      network.limit.check_states(program.nodes.size() + stub.part->nodes.size());
      *start = linker.append(*stub.part, ByteSet(program.rules[stub.rule].follow));
    }
    program.calls[call].start = *start;
  }
}

}  // namespace

Program lay_out(Network& network, bool keep_numbers) {
  Program program;
  program.nodes.reserve(network.vertices.size() + 1);
  std::vector<NodeId> order;
  order.reserve(network.vertices.size());
  std::vector<NodeId> numbers(network.vertices.size(), kNever);
  const auto number = [&](NodeId vertex) {
    if (numbers[vertex] == kNever) {
      numbers[vertex] = static_cast<NodeId>(order.size());
      order.push_back(vertex);
    }
    return numbers[vertex];
  };
  for (NodeId vertex = 0; keep_numbers && vertex < network.vertices.size(); ++vertex) number(vertex);
  program.start = number(network.start);
  HashTable<uint32_t> calls;
  BroadCalls broad_calls(network);
  while (program.nodes.size() < order.size()) {
    const NodeId id = order[program.nodes.size()];
    Edges edges = direct_edges(network, id);
    const bool is_broad = broad_calls.isolate(id, edges);
    numbers.resize(network.vertices.size(), kNever);
    const Network::Vertex& vertex = network.vertices[id];
    program.nodes.push_back({static_cast<uint32_t>(program.edges.size()), std::min(vertex.shortest, kFar),
                             vertex.lengths, vertex.rule << 1 | uint32_t{vertex.accepts}});
    for (const Edge& edge : edges) {
      network.limit.spend(1);
      uint32_t label = edge.label();
      if (edge.kind() == EdgeKind::kCall) {
        const Call call{number(network.calls[label].start), network.calls[label].counts, uint32_t{is_broad}};
        const Hash key = hash_of(call.start, call.is_broad).with(call.counts.least, call.counts.most);
        const auto [known, is_new] = calls.insert(key, static_cast<uint32_t>(program.calls.size()));
        if (is_new) program.calls.push_back(call);
        label = *known;
      }
      program.edges.push_back(edge.relabelled(label, number(edge.target)));
    }
  }
  for (Network::Members& rule : network.unordered) {
    measure(network, rule);
    for (Diagram::Member& member : rule.diagram.members) {
      member.next = numbers[member.next];
      if (member.next == kNever) member.bytes = kNever;
    }
    program.add_diagram(std::move(rule.diagram));
  }
  program.rules = std::move(network.rules);
  program.spellings = std::move(network.spellings);
  program.lengths = std::move(network.lengths);
  program.token_ranges = std::move(network.token_ranges);
  link_parts(network, order, program);
  program.nodes.push_back({static_cast<uint32_t>(program.edges.size()), 0, 0, 0});
  return program;
}

}  // namespace tokendex
