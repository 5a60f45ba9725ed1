#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace tokendex {

struct ByteSet {
  std::array<uint32_t, 8> words{};

  static ByteSet all() {
    ByteSet set;
    set.words.fill(UINT32_MAX);
    return set;
  }

  bool operator==(const ByteSet&) const = default;
  [[nodiscard]] bool contains(uint8_t byte) const { return (words[byte >> 5] >> (byte & 31) & 1) != 0; }
  [[nodiscard]] bool includes(const ByteSet& other) const { return !ByteSet(*this).add(other); }
  [[nodiscard]] bool meets(const ByteSet& other) const {
    uint32_t common = 0;
    for (size_t i = 0; i < words.size(); ++i) common |= words[i] & other.words[i];
    return common != 0;
  }
  [[nodiscard]] int size() const {
    int count = 0;
    for (const uint32_t word : words) count += std::popcount(word);
    return count;
  }
  void add(uint8_t byte) { words[byte >> 5] |= 1U << (byte & 31); }

  void add_range(uint8_t first, uint8_t last) {
    for (unsigned byte = first; byte <= last; ++byte) add(static_cast<uint8_t>(byte));
  }

  // Whether that changed the set.
  bool add(const ByteSet& other) {
    const ByteSet before = *this;
    for (size_t i = 0; i < words.size(); ++i) words[i] |= other.words[i];
    return *this != before;
  }
};

}  // namespace tokendex
