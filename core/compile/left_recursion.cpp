// The left-corner transform. A rule of a left-recursive group starts with whatever any rule of the group
// reads first. Where one of them is complete, it goes on in each rule that begins with a call of that one.
// So  sum ::= sum "+" n | n  becomes  sum ::= n ("+" n)* .
#include <algorithm>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "compile/network.hpp"

namespace tokendex {
namespace {

using Group = std::vector<NodeId>;  // Where its rules start.
using CallGraph = std::map<NodeId, std::vector<NodeId>>;

CallGraph first_calls(Network& network) {
  CallGraph graph;
  for (const Call& call : network.calls) {
    const auto [entry, is_new] = graph.try_emplace(call.start);
    if (!is_new) continue;
    std::vector<NodeId>& callees = entry->second;
    network.for_each_first_edge(call.start, [&](const Edge& edge) {
      if (edge.kind() == EdgeKind::kCall) callees.push_back(network.calls[edge.label()].start);
    });
  }
  return graph;
}

// Appends what the root reaches and is not yet seen, each rule after those that it reaches.
void search(const CallGraph& graph, NodeId root, HashSet& seen, Group& finished) {
  std::vector<std::pair<NodeId, size_t>> path;
  if (seen.insert(hash_of(root))) path.emplace_back(root, 0);
  while (!path.empty()) {
    auto& [rule, position] = path.back();
    const std::vector<NodeId>& callees = graph.at(rule);
    if (position == callees.size()) {
      finished.push_back(rule);
      path.pop_back();
    } else if (const NodeId callee = callees[position++]; seen.insert(hash_of(callee))) {
      path.emplace_back(callee, 0);
    }
  }
}

// The strongly connected components that have a cycle, by Kosaraju's two searches.
std::vector<Group> recursive_groups(Network& network) {
  const CallGraph graph = first_calls(network);
  CallGraph reversed;
  Group finished;
  HashSet seen;
  for (const auto& [rule, callees] : graph) {
    search(graph, rule, seen, finished);
    reversed.try_emplace(rule);
    for (const NodeId callee : callees) reversed[callee].push_back(rule);
  }
  std::vector<Group> groups;
  seen.clear();
  for (const NodeId rule : std::views::reverse(finished)) {
    Group group;
    search(reversed, rule, seen, group);
    if (group.size() > 1 || (group.size() == 1 && std::ranges::count(graph.at(rule), rule) > 0)) {
      groups.push_back(std::move(group));
    }
  }
  return groups;
}

// A counter cannot be copied into another rule. With its first repeat written out, it is never called first.
void write_out_first_repeats(Network& network) {
  const auto count = static_cast<NodeId>(network.vertices.size());
  for (NodeId vertex = 0; vertex < count; ++vertex) {
    for (size_t i = 0; i < network.vertices[vertex].edges.size(); ++i) {
      const Edge edge = network.vertices[vertex].edges[i];
      if (edge.kind() != EdgeKind::kCall) continue;
      const Call call = network.calls[edge.label()];
      const std::optional body = network.repeated_body(call);
      if (!body) continue;
      const Counts rest = call.counts.after(1);
      const NodeId after = network.add_vertex(network.vertices[vertex].rule);
      network.vertices[after].edges.push_back(network.call(call.start, rest, edge.target));
      if (rest.least == 0) network.vertices[after].edges.push_back(Edge::of(EdgeKind::kSkip, 0, edge.target));
      network.vertices[vertex].edges[i] = network.call(*body, {}, after);
    }
  }
}

// Where the rewritten form of the group's rule at `goal` starts.
NodeId rewrite(Network& network, const Group& group, size_t goal) {
  const RuleId rule = network.vertices[group[goal]].rule;
  const NodeId start = network.add_vertex(rule);
  std::map<NodeId, NodeId> complete;  // By a rule's start: where the text goes on after that rule.
  for (const NodeId member : group) complete[member] = network.add_vertex(rule, member == group[goal]);

  for (const NodeId member : group) {
    std::map<NodeId, NodeId> copies;
    std::vector<NodeId> pending;
    const auto copied = [&](Edge edge) {
      const auto [entry, is_new] = copies.try_emplace(edge.target);
      if (is_new) {
        entry->second = network.add_vertex(rule);
        pending.push_back(edge.target);
      }
      return edge.relabelled(edge.label(), entry->second);
    };
    std::vector<Edge> firsts;
    network.for_each_first_edge(member, [&](const Edge& edge) { firsts.push_back(edge); });
    for (const Edge& original : firsts) {
      const Edge edge = copied(original);
      const auto inner =
          edge.kind() == EdgeKind::kCall ? complete.find(network.calls[edge.label()].start) : complete.end();
      if (inner == complete.end()) {
        network.vertices[start].edges.push_back(edge);
      } else {
        network.vertices[inner->second].edges.push_back(Edge::of(EdgeKind::kSkip, 0, edge.target));
      }
    }
    while (!pending.empty()) {
      const NodeId original = pending.back();
      pending.pop_back();
      Edges edges = network.vertices[original].edges;
      network.limit.spend(4 * edges.size());
      for (Edge& edge : edges) edge = copied(edge);
      if (network.vertices[original].accepts) edges.push_back(Edge::of(EdgeKind::kSkip, 0, complete[member]));
      network.vertices[copies[original]].edges = std::move(edges);
    }
  }
  return start;
}

}  // namespace

void remove_left_recursion(Network& network) {
  if (recursive_groups(network).empty()) return;
  write_out_first_repeats(network);
  std::map<NodeId, NodeId> rewritten;
  for (const Group& group : recursive_groups(network)) {
    for (size_t goal = 0; goal < group.size(); ++goal) rewritten[group[goal]] = rewrite(network, group, goal);
  }
  for (Call& call : network.calls) {
    if (const auto found = rewritten.find(call.start); found != rewritten.end()) call.start = found->second;
  }
  trim(network);
}

}  // namespace tokendex
