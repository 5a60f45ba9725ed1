#include "match/state.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "match/stepper.hpp"

namespace tokendex {

Hash State::hash_of_several() const {
  Hash hash;
  for (const State& reading : *several) {
    hash = hash.with(reading.stack.hash()).with(reading.monitor ? reading.monitor->hash() : Hash{});
  }
  return hash;
}

State united(const Program& program, std::vector<State> states) {
  if (states.size() == 1) return std::move(states[0]);
  struct Reading {
    std::shared_ptr<const Monitor> monitor;
    Threads threads;
  };
  std::map<std::pair<uint64_t, uint64_t>, Reading> by_monitor;
  Threads all;
  for (const State& state : states) {
    for (const State& each : state.readings()) {
      const Hash key = each.monitor ? each.monitor->hash() : Hash{};
      Reading& reading = by_monitor[{key.high, key.low}];
      reading.monitor = each.monitor;
      std::ranges::copy(each.stack.threads(), std::back_inserter(reading.threads));
      std::ranges::copy(each.stack.threads(), std::back_inserter(all));
    }
  }
  Stepper stepper(program);
  std::vector<State> readings;
  readings.reserve(by_monitor.size());
  for (auto& [key, reading] : by_monitor) {
    readings.push_back({{program, stepper.settle(std::move(reading.threads))}, reading.monitor});
  }
  if (readings.size() == 1) return std::move(readings[0]);
  return {{program, stepper.settle(std::move(all))},
          nullptr,
          std::make_shared<const std::vector<State>>(std::move(readings))};
}

}  // namespace tokendex
