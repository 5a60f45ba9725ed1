// A program under construction, and the passes that finish it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/work_limit.hpp"
#include "compile/small_vector.hpp"
#include "program/program.hpp"

namespace tokendex {

using Edges = SmallVector<Edge, 2>;

struct Network {
  struct Vertex {
    Edges edges;
    RuleId rule = 0;
    LengthsId lengths = 0;
    uint32_t shortest = kNever;
    bool accepts = false;
    const Program* part = nullptr;  // If it is a stub, which stands for this program until it is linked.
  };

  // What an unordered rule has beside its diagram.
  struct Members {
    Diagram diagram;
    Words head_bytes;      // [member], or kNever
    NodeId start = 0;      // Before a member.
    NodeId separator = 0;  // Before what leads back to the start.
    NodeId whole = 0;      // No edge leads to it. Its shortest text is that of a whole call.
  };

  explicit Network(WorkLimit& account) : limit(account) {}

  NodeId add_vertex(RuleId rule, bool accepts = false);
  RuleId add_rule();
  NodeId add_stub(const Program& part);
  Edge tokens(TokenRange range, NodeId target);
  Edge call(NodeId callee, Counts counts, NodeId target, bool ticks = false);

  // A counted repeat of anything longer than a symbol is one accepting vertex that calls the repeat's body.
  // This is where that body starts, if the call is of such a repeat.
  [[nodiscard]] std::optional<NodeId> repeated_body(const Call& call) const;

  // The vertex whose shortest text a call takes.
  [[nodiscard]] NodeId whole_of(const Call& call) const;

  // Visits each edge but the skips that can be taken first from a vertex, without going into calls.
  template <class Visit>
  void for_each_first_edge(NodeId from, Visit visit);

  WorkLimit& limit;
  NodeId start = 0;
  std::vector<Vertex> vertices;
  std::vector<Call> calls;
  std::vector<Rule> rules;
  std::vector<Members> unordered;
  std::vector<TokenRange> token_ranges;
  Spellings spellings;
  LengthsTable lengths;

 private:
  Words visits_;  // [vertex] -> the latest search that met it
  uint32_t search_ = 0;
};

template <class Visit>
void Network::for_each_first_edge(NodeId from, Visit visit) {
  visits_.resize(vertices.size());
  visits_[from] = ++search_;
  SmallVector<NodeId> pending{from};
  for (size_t i = 0; i < pending.size(); ++i) {
    limit.spend(1 + vertices[pending[i]].edges.size() / 4);
    for (const Edge& edge : vertices[pending[i]].edges) {
      if (edge.kind() != EdgeKind::kSkip) {
        visit(edge);
      } else if (visits_[edge.target] != search_) {
        visits_[edge.target] = search_;
        pending.push_back(edge.target);
      }
    }
  }
}

// Gives the diagram the lengths that are known so far.
void measure(const Network& network, Network::Members& rule);
// The fewest bytes that finish by way of the edge, as far as is known.
uint32_t bytes_through(const Network& network, const Edge& edge);
ByteSet first_bytes(Network& network, NodeId from);

// Works out each vertex's shortest shortest completion, and drops every edge that cannot lead to a match.
// Of  "a" r | "b"  with  r ::= "x" r , only  "b"  is left.
void trim(Network& network);
// Lets the text go past each call that can match the empty text. The network must be trimmed.
void skip_empty_calls(Network& network);
// Rewrites the rules that can call themselves before they read. It keeps the network trimmed.
void remove_left_recursion(Network& network);
void find_follow_sets(Network& network);
// Drops what the start cannot reach, unless the vertices must keep their numbers. It links the parts.
Program lay_out(Network& network, bool keep_numbers = false);

}  // namespace tokendex
