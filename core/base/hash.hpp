// 128-bit hashes of content, and a table keyed by them.
//
// Within one index, equal hashes stand for equal content. What indexes share is keyed by the content itself,
// so a pattern that was crafted to collide can mislead only its own index.
#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace tokendex {

struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
  // A sum stands for its terms in any order.
  Hash operator+(Hash other) const { return {low + other.low, high + other.high}; }
  Hash operator-(Hash other) const { return {low - other.low, high - other.high}; }
  explicit operator bool() const { return (low | high) != 0; }

  [[nodiscard]] constexpr Hash with(uint64_t value) const {
    uint64_t first = (low ^ value) * 0x9E3779B97F4A7C15 + 0x2545F4914F6CDD1D;
    uint64_t second = (high + std::rotl(value, 29)) * 0xD6E8FEB86659FD93 + 0x94D049BB133111EB;
    first = (first ^ (first >> 31)) * 0xBF58476D1CE4E5B9;
    second = (second ^ (second >> 33)) * 0xFF51AFD7ED558CCD;
    first += std::rotl(second, 27);
    return {first, second ^ (first >> 29)};
  }
  [[nodiscard]] constexpr Hash with(uint32_t first, uint32_t second) const {
    return with(uint64_t{first} << 32 | second);
  }
  [[nodiscard]] constexpr Hash with(Hash other) const { return with(other.low).with(other.high); }
  [[nodiscard]] constexpr Hash with_all(std::span<const uint32_t> words) const {
    Hash hash = with(words.size());
    for (size_t i = 0; i < words.size(); i += 2) {
      hash = hash.with(words[i], i + 1 < words.size() ? words[i + 1] : 0);
    }
    return hash;
  }
};

inline constexpr Hash hash_of(uint32_t first, uint32_t second = 0) { return Hash{}.with(first, second); }

// Quicker, and distinct for each id. It serves as a table's key, and is no part of another hash.
inline constexpr Hash hash_of_id(uint64_t id) { return {id + 1, id * 0x9E3779B97F4A7C15 >> 32}; }

// Open addressing. An insertion moves the values, so a pointer to one lasts only until the next.
template <class Value>
class HashTable {
 public:
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t bytes() const { return slots_.size() * sizeof(Slot); }

  [[nodiscard]] const Value* find(Hash key) const {
    if (size_ == 0) return nullptr;
    const Slot& slot = slots_[position(key)];
    return slot.key ? &slot.value : nullptr;
  }

  // The key's value, which becomes `value` if the key is new; and whether it was.
  std::pair<Value*, bool> insert(Hash key, Value value = {}) {
    if (2 * (size_ + 1) > slots_.size()) grow();
    Slot& slot = slots_[position(key)];
    if (slot.key) return {&slot.value, false};
    slot = {key, std::move(value)};
    ++size_;
    return {&slot.value, true};
  }

  void clear() {
    if (slots_.size() > kFewSlots) slots_ = std::vector<Slot>();
    if (size_ != 0) std::fill(slots_.begin(), slots_.end(), Slot{});
    size_ = 0;
  }

 private:
  struct Slot {
    Hash key;
    Value value{};
  };
  static constexpr size_t kFewSlots = 32;

  [[nodiscard]] size_t position(Hash key) const {
    const size_t mask = slots_.size() - 1;
    size_t at = key.high & mask;
    while (slots_[at].key && slots_[at].key != key) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    std::vector<Slot> old(std::max(kFewSlots, 2 * slots_.size()));
    old.swap(slots_);
    for (Slot& slot : old) {
      if (slot.key) slots_[position(slot.key)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

class HashSet {
 public:
  bool insert(Hash key) { return table_.insert(key).second; }
  void clear() { table_.clear(); }
  [[nodiscard]] size_t size() const { return table_.size(); }

 private:
  HashTable<bool> table_;
};

}  // namespace tokendex
