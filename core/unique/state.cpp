#include "unique/state.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "parse/stepper.hpp"

namespace tokendex {

Hash State::hash_of_several() const {
  Hash hash;
  for (const State& reading : *several) {
    hash = hash.with(reading.stack.hash()).with(reading.checker ? reading.checker->hash() : Hash{});
  }
  return hash;
}

State united(const Program& program, std::vector<State> states) {
  if (states.size() == 1) return std::move(states[0]);
  struct Reading {
    std::shared_ptr<const UniquenessChecker> checker;
    Threads threads;
  };
  std::map<std::pair<uint64_t, uint64_t>, Reading> by_checker;
  Threads all;
  for (const State& state : states) {
    for (const State& each : state.readings()) {
      const Hash key = each.checker ? each.checker->hash() : Hash{};
      Reading& reading = by_checker[{key.high, key.low}];
      reading.checker = each.checker;
      std::ranges::copy(each.stack.threads(), std::back_inserter(reading.threads));
      std::ranges::copy(each.stack.threads(), std::back_inserter(all));
    }
  }
  Stepper stepper(program);
  std::vector<State> readings;
  readings.reserve(by_checker.size());
  for (auto& [key, reading] : by_checker) {
    readings.push_back({{program, stepper.settle(std::move(reading.threads))}, reading.checker});
  }
  if (readings.size() == 1) return std::move(readings[0]);
  return {{program, stepper.settle(std::move(all))},
          nullptr,
          std::make_shared<const std::vector<State>>(std::move(readings))};
}

}  // namespace tokendex
