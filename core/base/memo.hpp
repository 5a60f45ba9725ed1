// Results that any thread may look up or add. A memo that grows past its size starts again, so what it holds
// must never change an answer.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "base/hash.hpp"
#include "base/threads.hpp"

namespace tokendex {

template <class Value>
class Memo {
 public:
  using Pointer = std::shared_ptr<const Value>;

  explicit Memo(size_t most_bytes) : most_bytes_(most_bytes) {}

  [[nodiscard]] Pointer find(Hash key) const {
    const auto lock = lock_tables();
    const Pointer* found = table_.find(key);
    return found != nullptr ? *found : nullptr;
  }

  void insert(Hash key, const Pointer& value, size_t bytes) {
    constexpr size_t kOverhead = 64;  // Of the allocations.
    HashTable<Pointer> forgotten;     // It is freed after the lock.
    const auto lock = lock_tables();
    if (bytes_ + bytes + table_.bytes() > most_bytes_) {
      std::swap(forgotten, table_);
      bytes_ = 0;
    }
    if (table_.insert(key, value).second) bytes_ += bytes + kOverhead;
  }

  [[nodiscard]] size_t bytes() const {
    const auto lock = lock_tables();
    return bytes_ + table_.bytes();
  }

 private:
  size_t most_bytes_;
  size_t bytes_ = 0;
  HashTable<Pointer> table_;
};

}  // namespace tokendex
