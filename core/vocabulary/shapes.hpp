// A token's shape is the kinds of its characters, in order. The shapes of 130,000 tokens make a trie of a few
// thousand nodes. With the tokens  ab  xy  a1  b , it has three: a letter, two letters, and a letter and a
// digit.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "vocabulary/character_kinds.hpp"
#include "vocabulary/trie.hpp"

namespace tokendex {

using ShapeIndex = uint32_t;

// In depth-first order, so a subtree is a range. The root is left out.
struct Shape {
  uint8_t kind =
      CharacterKinds::kIrregular;  // Its last. An irregular one stands for all the rest of a token.
  uint8_t length = 0;
  ShapeIndex end = 0;  // One past its subtree.
  uint32_t first_token = 0;
};

class Shapes {
 public:
  Shapes(const Trie& trie, const CharacterKinds& kinds);

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(shapes_.size() - 1); }
  const Shape& operator[](ShapeIndex shape) const { return shapes_[shape]; }
  // Those of the shapes from `first` to before `stop`.
  [[nodiscard]] std::span<const TokenId> tokens(ShapeIndex first, ShapeIndex stop) const {
    const uint32_t start = shapes_[first].first_token;
    return std::span(tokens_).subspan(start, shapes_[stop].first_token - start);
  }

 private:
  std::vector<Shape> shapes_;  // And one more.
  std::vector<TokenId> tokens_;
};

}  // namespace tokendex
