#include "unique/seen_blocks.hpp"

#include <algorithm>
#include <cstring>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kMostRecent = 8;

using SeenNodePtr = std::shared_ptr<const SeenNode>;
using Child = std::pair<uint8_t, SeenNodePtr>;

// The node may be null. NOLINTNEXTLINE(misc-no-recursion): a block is short.
SeenNodePtr with_text(const SeenNode* node, ByteSpan text) {
  const auto copy = std::make_shared<SeenNode>();
  if (node != nullptr) copy->children = node->children;
  charge(1 + copy->children.size() / 8);
  if (text.empty()) return copy;
  auto child = std::ranges::lower_bound(copy->children, text[0], {}, &Child::first);
  if (child == copy->children.end() || child->first != text[0])
    child = copy->children.emplace(child, text[0], nullptr);
  child->second = with_text(child->second.get(), text.subspan(1));
  return copy;
}

}  // namespace

struct SeenBlocks::Recent {
  Hash origin;
  Block block;
  std::shared_ptr<const Recent> earlier;
  uint32_t count = 0;
};

// By the origin's lower half, and with its higher half as the priority.
struct SeenBlocks::Origin {
  Hash hash;
  SeenNodePtr trie;
  OriginPtr less;
  OriginPtr more;
};

Hash Block::hash() const {
  Hash hash = hash_of(size);
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof(word), size - at));
    hash = hash.with(word);
  }
  return hash;
}

const SeenNode* SeenNode::child(uint8_t byte) const {
  const auto found = std::ranges::lower_bound(children, byte, {}, &Child::first);
  return found != children.end() && found->first == byte ? found->second.get() : nullptr;
}

uint32_t SeenBlocks::count_recent(Hash origin, ByteSpan start) const {
  uint32_t count = 0;
  for (const Recent* each = recent_.get(); each != nullptr; each = each->earlier.get()) {
    count += uint32_t{each->origin == origin && each->block.size >= start.size() &&
                      std::equal(start.begin(), start.end(), each->block.bytes.begin())};
  }
  return count;
}

const SeenNode* SeenBlocks::settled(Hash origin, ByteSpan start) const {
  const Origin* at = root_.get();
  while (at != nullptr && at->hash != origin) at = (at->hash < origin ? at->more : at->less).get();
  const SeenNode* node = at != nullptr ? at->trie.get() : nullptr;
  for (size_t i = 0; i < start.size() && node != nullptr; ++i) node = node->child(start[i]);
  return node;
}

void SeenBlocks::add(Hash origin, const Block& block) {
  if (begins(origin, block.text())) return;
  if (recent_ && recent_->count == kMostRecent) settle();
  hash_ = hash_ + origin.with(block.hash());
  recent_ = std::make_shared<const Recent>(Recent{origin, block, recent_, recent_ ? recent_->count + 1 : 1});
}

void SeenBlocks::settle() {
  for (; recent_; recent_ = std::shared_ptr(recent_->earlier)) insert(recent_->origin, recent_->block.text());
}

void SeenBlocks::insert(Hash origin, ByteSpan text) {
  SeenNodePtr trie = with_text(settled(origin, {}), text);
  const OriginPtr old = root_;
  const Origin* node = old.get();
  // Copies the node into the slot, and gives the slot of the copy in which the origin belongs.
  const auto pass = [&](OriginPtr* slot) {
    const auto copy = std::make_shared<Origin>(*node);
    *slot = copy;
    slot = node->hash < origin ? &copy->more : &copy->less;
    node = slot->get();
    return slot;
  };
  const auto priority = [](Hash hash) { return std::pair(hash.high, hash.low); };
  OriginPtr* slot = &root_;
  while (node != nullptr && priority(node->hash) > priority(origin)) slot = pass(slot);
  const auto made = std::make_shared<Origin>(Origin{origin, std::move(trie), nullptr, nullptr});
  *slot = made;
  if (node != nullptr && node->hash == origin) {
    made->less = node->less;
    made->more = node->more;
    return;
  }
  OriginPtr* less = &made->less;
  OriginPtr* more = &made->more;
  while (node != nullptr) {
    OriginPtr*& side = node->hash < origin ? less : more;
    side = pass(side);
  }
  *less = nullptr;
  *more = nullptr;
}

}  // namespace tokendex
