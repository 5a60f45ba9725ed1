#include "unique/seen_blocks.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tokendex {

struct SeenBlocks::Node {
  SeenBlock seen;
  uint64_t priority = 0;
  NodePtr less;
  NodePtr more;
};

Hash Block::hash() const { return Hash{}.with(std::bit_cast<Hash>(*this)); }

const SeenBlock* SeenBlocks::at_least(const SeenBlock& seen) const {
  const SeenBlock* found = nullptr;
  for (const Node* node = root_.get(); node != nullptr;) {
    const bool is_less = node->seen < seen;
    if (!is_less) found = &node->seen;
    node = (is_less ? node->more : node->less).get();
  }
  return found;
}

bool SeenBlocks::begins(const SeenBlock& start) const {
  const SeenBlock* found = at_least(start);
  const auto& [bytes, size] = start.block;
  return found != nullptr && found->origin == start.origin &&
         std::equal(bytes.begin(), bytes.begin() + size, found->block.bytes.begin());
}

void SeenBlocks::add(const SeenBlock& seen) {
  if (const SeenBlock* found = at_least(seen); found != nullptr && *found == seen) return;
  const Hash own = seen.origin.with(seen.block.hash());
  hash_ = hash_ + own;
  const NodePtr old = root_;
  const Node* node = old.get();
  // Copies the node into the slot, and gives the slot of the copy in which the block belongs.
  const auto pass = [&](NodePtr* slot) {
    const auto copy = std::make_shared<Node>(*node);
    *slot = copy;
    slot = node->seen < seen ? &copy->more : &copy->less;
    node = slot->get();
    return slot;
  };
  NodePtr* slot = &root_;
  while (node != nullptr && node->priority > own.low) slot = pass(slot);
  const auto made = std::make_shared<Node>(Node{seen, own.low, nullptr, nullptr});
  *slot = made;
  NodePtr* less = &made->less;
  NodePtr* more = &made->more;
  while (node != nullptr) {
    NodePtr*& side = node->seen < seen ? less : more;
    side = pass(side);
  }
  *less = nullptr;
  *more = nullptr;
}

}  // namespace tokendex
