// What a checker remembers of a text: blocks of bytes, in a trie for each place where they stood.
// Once it has  abc  at some origin,  ab  begins a block there and  ax  does not.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "base/words.hpp"

namespace tokendex {

inline constexpr uint8_t kEndOfScalar = 0xFF;  // UTF-8 has no such byte.

struct Block {
  std::array<uint8_t, UINT8_MAX> bytes{};
  uint8_t size = 0;

  [[nodiscard]] ByteSpan text() const { return ByteSpan(bytes).first(size); }
  [[nodiscard]] Hash hash() const;
};

struct Unused;

// Immutable, but for what was worked out from it. A new block replaces the nodes on its path.
struct SeenNode {
  std::vector<std::pair<uint8_t, std::shared_ptr<const SeenNode>>> children;  // By their bytes.
  mutable std::shared_ptr<const Unused> unused;                               // `lock_tables` guards it.

  [[nodiscard]] const SeenNode* child(uint8_t byte) const;  // Or null.
};

// A copy costs nothing, and shares all that neither has added since. Most copies only try a token, so a new
// block waits in a short list.
class SeenBlocks {
 public:
  // Whether one has this origin, and begins so.
  [[nodiscard]] bool begins(Hash origin, ByteSpan start) const {
    return count_recent(origin, start) > 0 || settled(origin, start) != nullptr;
  }
  // Those that do and are in the list, and the node of the others or null.
  [[nodiscard]] uint32_t count_recent(Hash origin, ByteSpan start) const;
  [[nodiscard]] const SeenNode* settled(Hash origin, ByteSpan start) const;
  [[nodiscard]] Hash hash() const { return hash_; }

  // No block begins another of the same origin.
  void add(Hash origin, const Block& block);
  // Moves the list into the tries.
  void settle();

 private:
  struct Recent;
  struct Origin;  // They form a treap.
  using OriginPtr = std::shared_ptr<const Origin>;

  void insert(Hash origin, ByteSpan text);

  OriginPtr root_;
  std::shared_ptr<const Recent> recent_;
  Hash hash_;
};

}  // namespace tokendex
