// Works out any frame's piece, by a walk of the trie beside a lazy automaton.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/lexicon.hpp"
#include "match/dfa.hpp"
#include "match/piece_collector.hpp"

namespace tokendex {

// `Dfa::walk` for the nodes of the rest.
template <class Visit>
void walk_rest(Dfa& dfa, const Trie& trie, const Rest& rest, Dfa::State start, Visit visit) {
  if (rest.is_whole()) dfa.walk(trie, Trie::kRoot, {start}, visit);
  dfa.spend(rest.exits.words().size() / 16);
  rest.exits.for_each([&](const Exit& exit) {
    if (!rest.window.holds(exit.ticks)) return;
    const Dfa::Place place = dfa.next({start}, exit.byte);
    if (place.state == Dfa::kDead) return;
    if (visit(exit.node, place)) dfa.walk(trie, exit.node, place, visit);
  });
}

// For one piece.
class PieceWalk {
 public:
  // A counted or unordered frame must have a tally in place of its counts.
  PieceWalk(const Program& program, const Lexicon& lexicon, const Frame& frame);

  // How the frame's piece differs from that of another frame, which loops.
  struct Difference {
    Frame loop;
    Words added{};
    Words removed{};
    std::vector<Exit> exits{};
    std::vector<Exit> lost_exits{};
  };

  // Nothing unless most tokens soon lead to such a frame, as to the free text after a list of names. It walks
  // only where the two frames have not yet met.
  std::optional<Difference> walk_beside_loop();
  // The piece of all tokens, from the loop's.
  [[nodiscard]] OwnedPiece amended(const PiecePtr& base, Difference difference) const;

  OwnedPiece walk(const Rest& rest);

  [[nodiscard]] uint64_t work() const { return dfa_.work(); }

 private:
  struct Ending {
    Outcome outcome;
    bool returns;

    auto operator<=>(const Ending&) const = default;
  };

  // Whether the frame can begin with so many bytes that a walk may take long.
  bool is_broad();
  std::optional<Frame> find_loop();
  bool ticks_by_character();
  Dfa::State usual_successor(Dfa::State state);
  const std::vector<Ending>& endings(Dfa::State state);

  const Program& program_;
  const Lexicon& lexicon_;
  const Trie& trie_;
  Frame frame_;
  const ByteSet& follow_;
  Dfa dfa_;
  Dfa::State start_;
  std::vector<std::vector<Ending>> endings_;  // [state]
};

}  // namespace tokendex
