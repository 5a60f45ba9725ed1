// How the core shares its memos between threads.
#pragma once

#include <memory>
#include <mutex>

namespace tokendex {

// One lock guards every shared table. It is held for a look-up or an insertion, never while anything is
// worked out, and a fork waits for it. So a child finds each table whole and the lock free.
[[nodiscard]] std::unique_lock<std::mutex> lock_tables();

// Says that the calling thread is about to do more than a look-up, and again every few milliseconds of long
// work. The listener may end that work by an exception. Never call it under the lock.
void begin_long_work();
void on_long_work(void (*listener)());

// A value that is made when it is first needed. Threads that race each make it, and all get the first.
template <class Value>
class Lazy {
 public:
  template <class Make>
  const Value& get(Make make) const {
    if (const auto lock = lock_tables(); value_) return *value_;
    begin_long_work();
    auto made = std::make_unique<const Value>(make());
    const auto lock = lock_tables();
    if (!value_) value_ = std::move(made);
    return *value_;
  }

 private:
  mutable std::unique_ptr<const Value> value_;
};

// Drops a link of a chain of any length without recursion. Destructors of links call it on their successors.
void release_link(std::shared_ptr<const void> link) noexcept;

}  // namespace tokendex
