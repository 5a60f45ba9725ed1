// Sets of symbols, as sorted bounds: {48, 58, 97, 123} is [0-9a-z], each upper bound left out.
//
// There are two planes of symbols. A code point stands for its own UTF-8. kQuoted + a code point stands for
// that character inside a JSON string, however it is spelt there.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "base/hash.hpp"
#include "base/words.hpp"
#include "base/work_limit.hpp"
#include "compile/small_vector.hpp"

namespace tokendex {

using Symbol = uint32_t;
using Bounds = SmallVector<Symbol>;
using SetId = uint32_t;
using SetIds = SmallVector<SetId>;

inline constexpr Symbol kQuoted = 0x110000;
// Surrogates have no UTF-8.
inline constexpr std::array<Symbol, 6> kSymbols{
    0, 0xD800, 0xE000, kQuoted + 0xD800, kQuoted + 0xE000, 2 * kQuoted};

Bounds intersect(WordSpan first, WordSpan second);
bool contains(WordSpan bounds, Symbol symbol);

// Equal sets have equal ids.
class Charsets {
 public:
  // Symbols that the same sets hold, and the positions of those sets.
  struct Part {
    SetId symbols;
    Words holders;
  };

  explicit Charsets(WorkLimit& limit) : limit_(limit) {}

  SetId add(WordSpan bounds);
  const Bounds& operator[](SetId set) const { return sets_[set]; }
  [[nodiscard]] uint32_t size_of(SetId set) const;
  SetId unite(const SetIds& sets);
  // The parts come in the order of their lowest symbols: [a-m] and [h-z] give [a-g], [h-m] and [n-z].
  const std::vector<Part>& partition(const SetIds& sets);

 private:
  WorkLimit& limit_;
  std::deque<Bounds> sets_;
  HashTable<SetId> ids_;
  HashTable<SetId> unions_;
  std::deque<std::vector<Part>> partitions_;
  HashTable<uint32_t> partition_ids_;
};

}  // namespace tokendex
