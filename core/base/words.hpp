// All stored forms are sequences of 32-bit words, as they lie in the memory of a little-endian machine.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "base/errors.hpp"

namespace tokendex {

using Words = std::vector<uint32_t>;
using WordSpan = std::span<const uint32_t>;
using ByteSpan = std::span<const uint8_t>;
using TokenId = uint32_t;

inline constexpr uint32_t kNever = UINT32_MAX;  // In place of a number: there is none.
inline constexpr uint32_t kMostTokens = 1U << 28;

template <class Record>
concept Storable = std::has_unique_object_representations_v<Record> && sizeof(Record) % 4 == 0;

template <Storable Record>
void append(Words& words, std::span<const Record> records) {
  if (records.empty()) return;
  const size_t start = words.size();
  words.resize(start + records.size_bytes() / 4);
  std::memcpy(&words[start], records.data(), records.size_bytes());
}

// Writes what `Reader::array` reads.
template <Storable Record>
void append_array(Words& words, const std::vector<Record>& records) {
  words.push_back(static_cast<uint32_t>(records.size()));
  append<Record>(words, records);
}

inline ByteSpan bytes_of(WordSpan words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), words.size_bytes()};
}

inline bool has_bit(WordSpan bits, uint32_t bit) { return (bits[bit >> 5] >> (bit & 31) & 1) != 0; }
inline void set_bit(std::span<uint32_t> bits, uint32_t bit) { bits[bit >> 5] |= 1U << (bit & 31); }
inline void clear_bit(std::span<uint32_t> bits, uint32_t bit) { bits[bit >> 5] &= ~(1U << (bit & 31)); }

template <class Visit>
void for_each_bit(WordSpan bits, Visit visit) {
  for (uint32_t word = 0; word < bits.size(); ++word) {
    for (uint32_t rest = bits[word]; rest != 0; rest &= rest - 1) {
      visit(word << 5 | static_cast<uint32_t>(std::countr_zero(rest)));
    }
  }
}

// Reads data of any alignment, and throws FormatError where it ends too soon.
class Reader {
 public:
  explicit Reader(ByteSpan data) : data_(data) {}

  [[nodiscard]] bool at_end() const { return data_.empty(); }

  uint32_t word() {
    uint32_t value = 0;
    std::memcpy(&value, take(4).data(), 4);
    return value;
  }

  ByteSpan rest() { return take(data_.size()); }

  template <Storable Record>
  std::vector<Record> array() {
    const ByteSpan source = take(uint64_t{word()} * sizeof(Record));
    std::vector<Record> records(source.size() / sizeof(Record));
    if (!source.empty()) std::memcpy(static_cast<void*>(records.data()), source.data(), source.size());
    return records;
  }

 private:
  ByteSpan take(uint64_t size) {
    require_sound(size <= data_.size());
    const ByteSpan taken = data_.first(size);
    data_ = data_.subspan(size);
    return taken;
  }

  ByteSpan data_;
};

}  // namespace tokendex
