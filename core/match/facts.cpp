#include "match/facts.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tokendex {

struct Facts::Node {
  Fact fact;
  uint64_t priority = 0;
  NodePtr less;
  NodePtr more;
};

Hash Block::hash() const { return Hash{}.with(std::bit_cast<Hash>(*this)); }

const Fact* Facts::at_least(const Fact& fact) const {
  const Fact* found = nullptr;
  for (const Node* node = root_.get(); node != nullptr;) {
    const bool is_less = node->fact < fact;
    if (!is_less) found = &node->fact;
    node = (is_less ? node->more : node->less).get();
  }
  return found;
}

bool Facts::begins(const Fact& start) const {
  const Fact* found = at_least(start);
  const auto& [bytes, size] = start.block;
  return found != nullptr && found->origin == start.origin &&
         std::equal(bytes.begin(), bytes.begin() + size, found->block.bytes.begin());
}

void Facts::add(const Fact& fact) {
  if (const Fact* found = at_least(fact); found != nullptr && *found == fact) return;
  const Hash own = fact.origin.with(fact.block.hash());
  hash_ = hash_ + own;
  const NodePtr old = root_;
  const Node* node = old.get();
  // Copies the node into the slot, and gives the slot of the copy in which the fact belongs.
  const auto pass = [&](NodePtr* slot) {
    const auto copy = std::make_shared<Node>(*node);
    *slot = copy;
    slot = node->fact < fact ? &copy->more : &copy->less;
    node = slot->get();
    return slot;
  };
  NodePtr* slot = &root_;
  while (node != nullptr && node->priority > own.low) slot = pass(slot);
  const auto made = std::make_shared<Node>(Node{fact, own.low, nullptr, nullptr});
  *slot = made;
  NodePtr* less = &made->less;
  NodePtr* more = &made->more;
  while (node != nullptr) {
    NodePtr*& side = node->fact < fact ? less : more;
    side = pass(side);
  }
  *less = nullptr;
  *more = nullptr;
}

}  // namespace tokendex
