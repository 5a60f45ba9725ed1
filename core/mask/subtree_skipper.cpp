#include "mask/subtree_skipper.hpp"

#include <algorithm>
#include <bit>

namespace tokendex {
namespace {

constexpr uint32_t kShortWalk = 1000;  // In nodes. It costs less than to try the characters.
constexpr uint64_t kMostCharactersTried = 50'000;

}  // namespace

const Subtree* SubtreeSkipper::covered(Dfa::State state, TrieIndex node) {
  if (subtrees_ == nullptr) {
    if (++nodes_ < kShortWalk) return nullptr;
    subtrees_ = &vocabulary_.table().subtrees();
  }
  const Subtree& subtree = (*subtrees_)[node];
  if (state >= tried_.size()) tried_.resize(dfa_.size());
  Tried& tried = tried_[state];
  while ((subtree.kinds & tried.leave) == 0) {
    const Kinds untried = subtree.kinds & ~tried.loop;
    if (untried == 0) return &subtree;
    const int kind = std::countr_zero(untried);
    (loops_on(state, kind) ? tried.loop : tried.leave) |= Kinds{1} << kind;
  }
  return nullptr;
}

bool SubtreeSkipper::loops_on(Dfa::State state, int kind) {
  const bool may_return = dfa_[state].accepts();
  return std::ranges::all_of(vocabulary_.table().kinds().characters(kind),
                             [&](CharacterKinds::Character character) {
                               if (++characters_tried_ > kMostCharactersTried) return false;
                               if (may_return && follow_.contains(static_cast<uint8_t>(character)))
                                 return false;
                               Dfa::Place place = dfa_.next({state}, static_cast<uint8_t>(character));
                               while ((character >>= 8) != 0)
                                 place = dfa_.next(place, static_cast<uint8_t>(character));
                               return place.state == state && place.ticks == ticks_;
                             });
}

}  // namespace tokendex
