#include "parse/stack.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "base/threads.hpp"
#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr size_t kFewSpare = 16;

auto place_of(const Thread& thread) {
  return std::tuple(thread.frame.node, thread.frame.spelling, hash_below(thread),
                    thread.frame.counts.is_tally());
}

bool comes_before(const Thread& first, const Thread& second) {
  const Frame& one = first.frame;
  const Frame& other = second.frame;
  if (one.node != other.node) return one.node < other.node;
  return std::tuple(place_of(first), one.counts.least, other.counts.most, one.taken_hash()) <
         std::tuple(place_of(second), other.counts.least, one.counts.most, other.taken_hash());
}

// Lets a frame stand for a later one at the same place too, if it can.
bool absorb(const Program& program, Frame& earlier, const Frame& later) {
  if (earlier.taken_hash() != later.taken_hash()) {
    if (!earlier.taken || !later.taken) return false;
    TakenPtr both = earlier.taken->united(program.diagram_of(earlier.node), *later.taken);
    if (!both) return false;
    earlier.taken = std::move(both);
    return true;
  }
  const Counts counts = later.counts;
  if (counts.is_tally() ? counts != earlier.counts : counts.least > uint64_t{earlier.counts.most} + 1)
    return false;
  earlier.counts.most = std::max(earlier.counts.most, counts.most);
  return true;
}

}  // namespace

Stack::Stack(const Program& program, Threads threads)
    : threads_(std::move(threads)), hash_(hash_of(threads_)) {
  for (const Thread& thread : threads_) {
    completion_bytes_ = std::min(completion_bytes_, tokendex::completion_bytes(program, thread));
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
  if (threads.empty()) return {};
  Hash hash = with_frame(hash_below(threads[0]), threads[0].frame);
  for (const Thread& thread : threads.subspan(1)) {
    // No frame begins with this mark, so the threads so far never pass for the stack below this one.
    hash = with_frame(hash.with(UINT64_MAX), thread.frame).with(hash_below(thread));
  }
  return hash;
}

uint64_t completion_bytes(const Program& program, const Thread& thread) {
  return program.completion_bytes(thread.frame) + (thread.below ? thread.below->completion_bytes() : 0);
}

void normalise(const Program& program, Threads& threads) {
  if (threads.size() < 2) return;
  charge(threads.size() * std::bit_width(threads.size()) / 3);
  std::ranges::sort(threads, comes_before);
  size_t kept = 1;
  size_t first_alike = 0;  // Among those kept.
  for (size_t i = 1; i < threads.size(); ++i) {
    Frame& frame = threads[i].frame;
    if (place_of(threads[kept - 1]) != place_of(threads[i])) first_alike = kept;
    const size_t first = frame.taken ? first_alike : std::max(first_alike, kept - 1);
    const std::span alike = std::span(threads).subspan(first, kept - first);
    charge(alike.size() / 4);
    if (std::ranges::none_of(alike, [&](Thread& earlier) { return absorb(program, earlier.frame, frame); })) {
      std::swap(threads[kept++], threads[i]);
    }
  }
  threads.resize(kept);
  // A stack keeps the list, and an ambiguous grammar can give the square of its threads as duplicates.
  if (threads.capacity() > kFewSpare + 2 * kept) threads.shrink_to_fit();
}

}  // namespace tokendex
