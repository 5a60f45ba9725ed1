#include "base/threads.hpp"

#include <utility>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace tokendex {
namespace {

constinit std::mutex tables_mutex;
void (*long_work_listener)() = nullptr;

#ifndef _WIN32
void before_fork() { tables_mutex.lock(); }
void after_fork() { tables_mutex.unlock(); }
[[maybe_unused]] const int kForkHandlers = pthread_atfork(before_fork, after_fork, after_fork);
#endif

}  // namespace

std::unique_lock<std::mutex> lock_tables() { return std::unique_lock(tables_mutex); }

void begin_long_work() {
  if (long_work_listener != nullptr) long_work_listener();
}

void on_long_work(void (*listener)()) { long_work_listener = listener; }

void release_link(std::shared_ptr<const void> link) noexcept {
  using Links = std::vector<std::shared_ptr<const void>>;
  thread_local Links* waiting = nullptr;
  if (waiting != nullptr) {
    waiting->push_back(std::move(link));
    return;
  }
  Links links;
  waiting = &links;
  link.reset();
  while (!links.empty()) {
    link = std::move(links.back());
    links.pop_back();
    link.reset();
  }
  waiting = nullptr;
}

}  // namespace tokendex
