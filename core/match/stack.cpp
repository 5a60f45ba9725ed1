#include "match/stack.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/threads.hpp"

namespace tokendex {

Stack::Stack(const Program& program, Threads threads)
    : threads_(std::move(threads)), hash_(hash_of(threads_)) {
  for (const Thread& thread : threads_) {
    closing_bytes_ = std::min(closing_bytes_, tokendex::closing_bytes(program, thread));
    accepts_ |= tokendex::accepts(program, thread);
    if (thread.below) depth_ = std::max(depth_, thread.below->depth() + 1);
  }
}

Stack::~Stack() {
  constexpr uint32_t kShallow = 16;
  if (depth_ <= kShallow) return;
  for (Thread& thread : threads_) release_link(std::move(thread.below));
}

Hash hash_of(std::span<const Thread> threads) {
  Hash hash;
  for (const Thread& thread : threads) {
    hash = with_frame(hash, thread.frame);
    if (thread.below) hash = hash.with(thread.below->hash());
  }
  return hash;
}

uint64_t closing_bytes(const Program& program, const Thread& thread) {
  return program.closing_bytes(thread.frame) + (thread.below ? thread.below->closing_bytes() : 0);
}

void normalise(Threads& threads) {
  if (threads.size() < 2) return;
  const auto place = [](const Thread& thread) {
    return std::tuple(thread.frame.node, thread.frame.spelling, hash_below(thread),
                      thread.frame.counts.is_tally());
  };
  std::ranges::sort(threads, [&](const Thread& first, const Thread& second) {
    if (first.frame.node != second.frame.node) return first.frame.node < second.frame.node;
    return std::tuple(place(first), first.frame.counts.least, second.frame.counts.most) <
           std::tuple(place(second), second.frame.counts.least, first.frame.counts.most);
  });
  size_t kept = 1;
  for (size_t i = 1; i < threads.size(); ++i) {
    Counts& earlier = threads[kept - 1].frame.counts;
    const Counts counts = threads[i].frame.counts;
    const bool touch = counts.is_tally() ? counts == earlier : counts.least <= uint64_t{earlier.most} + 1;
    if (touch && place(threads[kept - 1]) == place(threads[i])) {
      earlier.most = std::max(earlier.most, counts.most);
      continue;
    }
    std::swap(threads[kept++], threads[i]);
  }
  threads.resize(kept);
}

}  // namespace tokendex
