// How the core shares its memos between threads.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

namespace tokendex {

// One lock guards every shared table. It is held for a look-up or an insertion, never while anything is
// worked out, and a fork waits for it. So a child finds each table whole and the lock free.
[[nodiscard]] std::unique_lock<std::mutex> lock_tables();

// Says that the calling thread is about to do more than a look-up. Never call it under the lock.
void begin_long_work();
// Adds to a task's work, and says so again each time that it has grown by about 100 µs.
inline void add_work(uint64_t& work, uint64_t more) {
  constexpr uint64_t kLongWork = 4096;
  if (work % kLongWork + more >= kLongWork) begin_long_work();
  work += more;
}
void on_long_work(void (*listener)());

// Drops a link of a chain of any length without recursion. Destructors of links call it on their successors.
void release_link(std::shared_ptr<const void> link) noexcept;

}  // namespace tokendex
