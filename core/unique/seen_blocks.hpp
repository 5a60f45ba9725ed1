// What a checker remembers of a text: short blocks of bytes, each with where it stood.
// Once it has  abc  at some origin,  ab  begins a block there and  ax  does not.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>

#include "base/hash.hpp"

namespace tokendex {

struct Block {
  std::array<uint8_t, 15> bytes{};
  uint8_t size = 0;

  auto operator<=>(const Block&) const = default;
  [[nodiscard]] Hash hash() const;
};

struct SeenBlock {
  Hash origin;
  Block block;

  auto operator<=>(const SeenBlock&) const = default;
};

// A sorted set, as a treap. A copy costs nothing, and shares all that neither has added since.
class SeenBlocks {
 public:
  // Whether one has this origin, and a block that begins so.
  [[nodiscard]] bool begins(const SeenBlock& start) const;
  void add(const SeenBlock& seen);
  [[nodiscard]] Hash hash() const { return hash_; }

 private:
  struct Node;
  using NodePtr = std::shared_ptr<const Node>;

  // Null if all are less.
  [[nodiscard]] const SeenBlock* at_least(const SeenBlock& seen) const;

  NodePtr root_;
  Hash hash_;
};

}  // namespace tokendex
