#include "compile/special_tokens.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tokendex {
namespace {

// What may be so when a vertex's rule returns.
enum Return : uint8_t { kMatchCanEnd = 1, kMatchGoesOn = 2 };

std::vector<uint8_t> find_returns(const Network& network) {
  std::vector<uint8_t> returns(network.vertices.size());
  std::vector<NodeId> pending;
  const auto add = [&](NodeId vertex, int more) {
    if ((more & ~returns[vertex]) != 0) pending.push_back(vertex);
    returns[vertex] |= static_cast<uint8_t>(more);
  };
  add(network.start, kMatchCanEnd);
  while (!pending.empty()) {
    const NodeId vertex = pending.back();
    pending.pop_back();
    for (const Edge& edge : network.vertices[vertex].edges) {
      add(edge.target, returns[vertex]);
      if (edge.kind() != EdgeKind::kCall) continue;
      const Call& call = network.calls[edge.label()];
      add(call.start, network.vertices[edge.target].accepts ? returns[vertex] : int{kMatchGoesOn});
      if (call.counts.least > 1) add(call.start, kMatchGoesOn);
    }
  }
  return returns;
}

bool mark_eos(Network& network, const TokenTrie& vocabulary, const std::vector<TokenId>& eos) {
  bool has_eos = false;
  for (Network::Vertex& vertex : network.vertices) {
    for (Edge& edge : vertex.edges) {
      if (edge.kind() != EdgeKind::kSpecial) continue;
      const TokenId token = edge.label();
      if (token >= vocabulary.size() || !vocabulary.text(token).empty()) {
        throw SpecialTokenError(token, "is no special token of this vocabulary", "Write its text instead");
      }
      if (std::ranges::count(eos, token) == 0) continue;
      edge = Edge::of(EdgeKind::kEos, token, edge.target);
      has_eos = true;
    }
  }
  return has_eos;
}

// Whether there is any range. Each then holds text tokens alone.
bool split_ranges(Network& network, const TokenTrie& vocabulary) {
  const std::vector<TokenRange> ranges = std::exchange(network.token_ranges, {});
  if (ranges.empty()) return false;
  for (Network::Vertex& vertex : network.vertices) {
    for (const Edge& edge : std::exchange(vertex.edges, {})) {
      if (edge.kind() != EdgeKind::kTokens) {
        vertex.edges.push_back(edge);
        continue;
      }
      const TokenId stop = std::min(ranges[edge.label()].last, vocabulary.size() - 1) + 1;
      for (TokenId token = ranges[edge.label()].first; token < stop; ++token) {
        const TokenId first = token;
        while (token < stop && !vocabulary.text(token).empty()) ++token;
        network.limit.spend(1 + (token - first) / 64);
        if (first < token) vertex.edges.push_back(network.tokens({first, token - 1}, edge.target));
      }
    }
  }
  return true;
}

}  // namespace

void resolve_special_tokens(Network& network, const TokenTrie& vocabulary, const std::vector<TokenId>& eos) {
  if (split_ranges(network, vocabulary)) trim(network);
  if (!mark_eos(network, vocabulary, eos)) return;
  const std::vector<uint8_t> returns = find_returns(network);
  // Only the stack tells whether these end the match, so nothing may count on them.
  std::vector<std::pair<NodeId, Edge>> uncertain;
  for (NodeId vertex = 0; vertex < network.vertices.size(); ++vertex) {
    network.vertices[vertex].edges.erase_if([&](const Edge& edge) {
      if (edge.kind() != EdgeKind::kEos) return false;
      if (!network.vertices[edge.target].accepts || (returns[vertex] & kMatchCanEnd) == 0) return true;
      if (returns[vertex] != kMatchCanEnd) uncertain.emplace_back(vertex, edge);
      return returns[vertex] != kMatchCanEnd;
    });
  }
  trim(network);
  for (const auto& [vertex, edge] : uncertain) {
    if (network.vertices[vertex].shortest == kNever) {
      throw SpecialTokenError(edge.label(),
                              "is an EOS, and the same part is also used where the match goes on",
                              "Write the use that ends the match by itself");
    }
    network.vertices[vertex].edges.push_back(edge);
  }
}

}  // namespace tokendex
