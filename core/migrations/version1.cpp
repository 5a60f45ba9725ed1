#include "migrations/version1.hpp"

#include <algorithm>

#include "compile/network.hpp"
#include "compile/speller.hpp"

namespace tokendex {
namespace {

constexpr NodeId kInitialState = 2;

// [slot - 1] -> what it reads
std::vector<SpellingId> slot_spellings(const ByteAutomaton& automaton, uint32_t shape, Speller& speller) {
  std::vector<Speller::Ranges> ranges;
  for (uint32_t byte = 0; byte < 256; ++byte) {
    const size_t slot = automaton.slots[size_t{shape} * automaton.class_count + automaton.byte_classes[byte]];
    if (slot == 0) continue;
    ranges.resize(std::max(ranges.size(), slot));
    ranges[slot - 1].push_back({static_cast<uint8_t>(byte), static_cast<uint8_t>(byte), 0, kSpelt});
  }
  std::vector<SpellingId> spellings;
  spellings.reserve(ranges.size());
  for (const Speller::Ranges& slot : ranges) spellings.push_back(speller.state(slot));
  return spellings;
}

}  // namespace

Program convert(const ByteAutomaton& automaton, const TokenTrie& vocabulary) {
  const size_t states = automaton.shapes.size();
  require_sound(automaton.byte_classes.size() == 256 &&
                std::ranges::max(automaton.byte_classes) < automaton.class_count);
  require_sound(states > kInitialState && automaton.first_edges.size() == states &&
                automaton.mask_ids.size() == states);
  WorkLimit unlimited;
  Network network(unlimited);
  Speller speller(network.spellings, vocabulary.held_bytes(), unlimited);
  std::vector<std::vector<SpellingId>> shapes(automaton.slots.size() / automaton.class_count);
  for (uint32_t shape = 0; shape < shapes.size(); ++shape)
    shapes[shape] = slot_spellings(automaton, shape, speller);

  const RuleId rule = network.add_rule();
  size_t edge = 0;
  for (NodeId state = 0; state < states; ++state) {
    network.add_vertex(rule, (automaton.mask_ids[state] & 1) != 0);
    require_sound(automaton.shapes[state] < shapes.size() && automaton.first_edges[state] == edge);
    for (const SpellingId spelling : shapes[automaton.shapes[state]]) {
      require_sound(edge < automaton.targets.size() && automaton.targets[edge] < states);
      const NodeId target = automaton.targets[edge++];
      if (spelling != kNever)
        network.vertices[state].edges.push_back(Edge::of(EdgeKind::kRead, spelling, target));
    }
  }
  network.start = kInitialState;
  trim(network);
  require_sound(network.vertices[kInitialState].shortest != kNever);
  Program program = lay_out(network, true);
  program.is_bytewise = true;
  return program;
}

}  // namespace tokendex
