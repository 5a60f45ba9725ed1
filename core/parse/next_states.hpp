// The states near a state, for searches that cover a program rather than follow a text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "parse/stepper.hpp"

namespace tokendex {

inline bool is_inside_character(const Stack& state) {
  return std::ranges::any_of(state.threads(),
                             [](const Thread& each) { return each.frame.spelling != kSpelt; });
}

// Calls `visit(threads)` for what each byte or special token leads to, uniqueness checkers aside. It may
// repeat itself.
template <class Visit>
void for_each_step(const Program& program, const Stack& state, Visit visit) {
  Stepper stepper(program);
  const Moves moves = stepper.expand(state.threads());
  for (uint32_t byte = 0; byte <= UINT8_MAX; ++byte) {
    Threads threads = stepper.read(moves, static_cast<uint8_t>(byte));
    if (!threads.empty()) visit(std::move(threads));
    byte = last_alike(program, moves, static_cast<uint8_t>(byte));
  }
  for_each_whole_token(program, moves, [&](TokenId token) { visit(stepper.take(moves, token)); });
}

// The same for the end of the character, or else the end of each innermost rule. Where the text is ambiguous,
// these may be states that no text reaches.
template <class Visit>
void for_each_shortcut(const Program& program, const Stack& state, Visit visit) {
  Stepper stepper(program);
  if (is_inside_character(state)) {
    Threads threads = state.threads();
    for (Thread& thread : threads) thread.frame.spelling = kSpelt;
    visit(stepper.settle(std::move(threads)));
    return;
  }
  for (const Thread& thread : state.threads()) {
    if (thread.below) visit(stepper.settle(thread.below->threads()));
  }
}

}  // namespace tokendex
