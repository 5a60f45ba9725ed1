// A vector that holds its first few items in itself. Most of a compile's lists have one or two, and to
// allocate each of them would take a third of its time. Unlike a vector's, those items move when it does.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <utility>

namespace tokendex {

template <class Item, uint32_t kFew = 8>
class SmallVector {
 public:
  SmallVector() = default;
  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    append(first, last);
  }
  SmallVector(std::initializer_list<Item> items) { append(items); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }
  ~SmallVector() = default;

  SmallVector& operator=(const SmallVector& other) {
    *this = SmallVector(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    few_ = other.few_;
    many_ = std::move(other.many_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, kFew);
    return *this;
  }

  bool operator==(const SmallVector& other) const { return std::ranges::equal(*this, other); }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  Item* begin() { return many_ ? many_.get() : few_.data(); }
  Item* end() { return begin() + size_; }
  [[nodiscard]] const Item* begin() const { return many_ ? many_.get() : few_.data(); }
  [[nodiscard]] const Item* end() const { return begin() + size_; }
  Item& operator[](size_t position) { return begin()[checked(position)]; }
  const Item& operator[](size_t position) const { return begin()[checked(position)]; }
  Item& back() { return (*this)[size() - 1]; }

  void push_back(Item item) {
    if (size_ == capacity_) grow(size() + 1);
    begin()[size_++] = std::move(item);
  }
  // They must not be its own.
  void append(const SmallVector& items) { append(items.begin(), items.end()); }
  void append(std::initializer_list<Item> items) { append(items.begin(), items.end()); }
  template <std::forward_iterator Iterator>
  void append(Iterator first, Iterator last) {
    const auto count = static_cast<size_t>(std::distance(first, last));
    if (size() + count > capacity_) grow(size() + count);
    for (Item* place = end(); first != last; ++first) *place++ = *first;
    size_ += static_cast<uint32_t>(count);
  }

  void pop_back() { size_ = static_cast<uint32_t>(checked(size() - 1)); }
  void clear() { size_ = 0; }
  void erase_from(const Item* first) { size_ = static_cast<uint32_t>(first - begin()); }
  void erase(Item item) { erase_from(std::remove(begin(), end(), item)); }
  template <class Predicate>
  void erase_if(Predicate predicate) {
    erase_from(std::remove_if(begin(), end(), predicate));
  }

 private:
  // As the standard containers do in this build.
  [[nodiscard]] size_t checked(size_t position) const {
    if (position >= size_) std::abort();
    return position;
  }

  void grow(size_t least) {
    if (least > UINT32_MAX / 2) throw std::bad_alloc();
    const size_t capacity = std::max(least, 2 * size());
    auto larger = std::make_unique<Item[]>(capacity);
    std::ranges::copy(*this, larger.get());
    many_ = std::move(larger);
    capacity_ = static_cast<uint32_t>(capacity);
  }

  std::array<Item, kFew> few_{};
  std::unique_ptr<Item[]> many_;
  uint32_t size_ = 0;
  uint32_t capacity_ = kFew;
};

}  // namespace tokendex
