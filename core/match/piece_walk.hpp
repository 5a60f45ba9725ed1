// Works a piece out, by a walk of the trie.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/lexicon.hpp"
#include "match/dfa.hpp"
#include "match/piece.hpp"

namespace tokendex {

// Calls `visit(node, place)` for each node of the rest that can be read from `start`.
template <class Visit>
void walk_rest(Dfa& dfa, const Trie& trie, const Rest& rest, Dfa::State start, Visit visit) {
  if (rest.is_whole()) dfa.walk(trie, Trie::kRoot, {start}, visit);
  dfa.spend(rest.exits.words().size() / 16);
  rest.exits.for_each([&](const Exit& exit) {
    if (!rest.window.holds(exit.ticks)) return;
    const Dfa::Place place = dfa.next({start}, exit.byte);
    if (place.state == Dfa::kDead) return;
    visit(exit.node, place);
    dfa.walk(trie, exit.node, place, visit);
  });
}

// For one piece.
class PieceWalk {
 public:
  // A counted or unordered frame must have a tally in place of its counts.
  PieceWalk(const Program& program, const Lexicon& lexicon, const Frame& frame);

  // Whether the frame can begin with so many bytes that a walk may take long.
  bool is_broad();
  // Another frame, which loops, and which most tokens soon lead to: the free text after a list of names.
  std::optional<Frame> find_loop();

  Piece walk(const Rest& rest);
  // The piece of all tokens, from the loop's. It walks only where the two frames have not yet met.
  Piece walk_beside(const Frame& loop, const PiecePtr& base);

  [[nodiscard]] uint64_t work() const { return dfa_.work(); }

 private:
  // A way in which the frame with the tally may stand, under whatever it has called.
  struct Outcome {
    LengthsId lengths;
    uint32_t ticks;
    bool returns;
    uint32_t takes;  // A member, or kNever.

    auto operator<=>(const Outcome&) const = default;
  };
  struct OpenGroup {
    LengthsId lengths = 0;
    uint32_t ticks = 0;
    uint32_t most_characters = 0;
    TokenCollector tokens;
  };

  bool ticks_by_character();
  Dfa::State usual_successor(Dfa::State state);
  void visit_counted(TrieIndex node, Dfa::Place place);
  const std::vector<Outcome>& outcomes(Dfa::State state);
  [[nodiscard]] Outcome outcome(const Frame& frame, bool returns) const;
  OpenGroup& group(LengthsId lengths, uint32_t ticks);
  void add_exits(TrieIndex parent, uint32_t ticks, std::vector<Exit>& exits) const;
  void finish();

  const Program& program_;
  const Lexicon& lexicon_;
  const Trie& trie_;
  Frame frame_;
  const ByteSet& follow_;
  Dfa dfa_;
  Dfa::State start_;

  Piece piece_;
  std::vector<Exit> exits_;
  std::vector<std::vector<Outcome>> outcomes_;  // [state]
  std::vector<OpenGroup> groups_;
  HashTable<uint32_t> group_ids_;
  uint32_t latest_group_ = 0;
};

}  // namespace tokendex
