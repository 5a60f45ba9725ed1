// The characters that tokens hold, sorted into the few kinds that patterns mostly tell apart. A kind is a
// script, a run of ASCII such as the digits, or one mark. So  Ab  and  Xy  are alike, and  A.  and  A,  not.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/byte_set.hpp"
#include "vocabulary/trie.hpp"

namespace tokendex {

class CharacterKinds {
 public:
  static constexpr int kKinds = 64;
  // The kind of a token that stops inside a character, or is no UTF-8. It has no characters.
  static constexpr uint8_t kIrregular = 0;
  static constexpr uint8_t kUnfinished = UINT8_MAX;  // In place of a kind.
  static constexpr uint8_t kDeepest = 250;           // A token with more characters is irregular.

  // Its bytes, the first one lowest.
  using Character = uint32_t;

  explicit CharacterKinds(const Trie& trie);

  // Of the character that ends at the node. Below an irregular node, all are.
  [[nodiscard]] uint8_t kind_at(TrieIndex node) const { return nodes_[node].kind; }
  // How many begin up to a regular node.
  [[nodiscard]] uint8_t characters_up_to(TrieIndex node) const { return nodes_[node].characters; }
  // Those that differ only in their last byte stand together.
  [[nodiscard]] std::span<const Character> characters(int kind) const { return characters_[kind]; }
  [[nodiscard]] const ByteSet& first_bytes(int kind) const { return first_bytes_[kind]; }

 private:
  struct Decoded {
    uint8_t kind = kUnfinished;
    uint8_t characters = 0;
  };

  std::vector<Decoded> nodes_;
  std::array<std::vector<Character>, kKinds> characters_;
  std::array<ByteSet, kKinds> first_bytes_;
};

}  // namespace tokendex
