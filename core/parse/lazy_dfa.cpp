#include "parse/lazy_dfa.hpp"

#include <algorithm>
#include <utility>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr size_t kRow = 256;
constexpr size_t kUsualStates = 14;
constexpr uint64_t kStepsPerState = 12;  // With its row.

// Moves a tick out of the threads, where they all have one. A counted string then has few states.
bool shed_tick(Threads& threads) {
  const bool can = std::ranges::all_of(threads, [](const Thread& thread) {
    return thread.frame.counts.is_tally() && thread.frame.counts.least > 0;
  });
  for (Thread& thread : threads) thread.frame.counts.least -= uint32_t{can};
  return can;
}

}  // namespace

Dfa::Dfa(const Program& program) : program_(program), stepper_(program) {
  states_.reserve(kUsualStates);
  rows_.reserve(kUsualStates + 1);
  table_.reserve((kUsualStates + 2) * kRow);
  table_.resize(kRow, kUnknown);
  table_.resize(2 * kRow, kDead);
  rows_.push_back(1);
}

Dfa::State Dfa::add(Threads threads) {
  const auto [id, is_new] = ids_.insert(hash_of(threads), size());
  if (is_new) {
    stepper_.spend(threads.size());
    charge(kStepsPerState);
    states_.push_back({Stack(program_, std::move(threads)), {}});
    rows_.push_back(0);
    most_completion_bytes_ = std::max(most_completion_bytes_, states_.back().stack.completion_bytes());
  }
  return *id;
}

void Dfa::spend(uint64_t nodes) {
  work_ += nodes;
  charge(nodes / 2);
}

void Dfa::forget_moves() {
  charge(size() / 8);
  for (State state = 1; state < size(); ++state) {
    if (std::exchange(rows_[state], 0) != 0) states_[state - 1].moves = Moves();
  }
  table_.resize(2 * kRow);
  bytes_ = 0;
}

void Dfa::forget_all_but(std::span<const Pending> kept) {
  forget_moves();
  ids_.clear();
  ids_.insert(states_[0].stack.hash(), 1);
  for (const Pending& each : kept) ids_.insert((*this)[each.place.state].hash(), each.place.state);
  for (Known& known : states_) {
    if (ids_.find(known.stack.hash()) == nullptr) known.stack = Stack(program_, {});
  }
}

const Moves& Dfa::moves(State state) {
  if (rows_[state] == 0) {
    Known& known = states_[state - 1];
    known.moves = stepper_.expand(known.stack.threads());
    rows_[state] = static_cast<uint32_t>(table_.size() / kRow);
    table_.resize(table_.size() + kRow, kUnknown);
    bytes_ += kRow * sizeof(uint32_t) + known.moves.capacity() * sizeof(Move);
  }
  return states_[state - 1].moves;
}

uint32_t Dfa::work_out(State state, uint8_t byte) {
  const Moves& moves = this->moves(state);
  const uint8_t last = last_alike(program_, moves, byte);
  Threads threads = stepper_.read(moves, byte);
  uint32_t entry = kDead;
  if (!threads.empty()) {
    const bool ticks = shed_tick(threads);
    entry = add(std::move(threads)) << 1 | uint32_t{ticks};
  }
  std::ranges::fill(std::span(table_).subspan(rows_[state] * kRow + byte, last - byte + 1), entry);
  return entry;
}

}  // namespace tokendex
