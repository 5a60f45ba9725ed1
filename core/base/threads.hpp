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

// Drops a link of a chain of any length without recursion. Destructors of links call it on their successors.
void release_link(std::shared_ptr<const void> link) noexcept;

}  // namespace tokendex
