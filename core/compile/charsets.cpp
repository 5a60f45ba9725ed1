#include "compile/charsets.hpp"

#include <algorithm>
#include <utility>

namespace tokendex {

Bounds intersect(WordSpan first, WordSpan second) {
  Bounds common;
  for (size_t i = 0, j = 0; i < first.size() && j < second.size();) {
    const Symbol start = std::max(first[i], second[j]);
    const Symbol stop = std::min(first[i + 1], second[j + 1]);
    if (start < stop) common.append({start, stop});
    (first[i + 1] < second[j + 1] ? i : j) += 2;
  }
  return common;
}

bool contains(WordSpan bounds, Symbol symbol) {
  return (std::ranges::upper_bound(bounds, symbol) - bounds.begin()) % 2 == 1;
}

SetId Charsets::add(WordSpan bounds) {
  limit_.spend(2 + bounds.size() / 8);
  const auto [id, is_new] = ids_.insert(Hash{}.with_all(bounds), static_cast<SetId>(sets_.size()));
  if (is_new) sets_.emplace_back(bounds.begin(), bounds.end());
  return *id;
}

uint32_t Charsets::size_of(SetId set) const {
  limit_.spend(sets_[set].size() / 128);
  uint32_t symbols = 0;
  for (size_t i = 0; i < sets_[set].size(); i += 2) symbols += sets_[set][i + 1] - sets_[set][i];
  return symbols;
}

SetId Charsets::unite(const SetIds& sets) {
  if (sets.size() == 1) return sets[0];
  const Hash key = Hash{}.with_all(sets);
  if (const SetId* known = unions_.find(key)) return *known;
  SmallVector<std::pair<Symbol, Symbol>, 16> spans;
  for (const SetId set : sets) {
    const Bounds& bounds = sets_[set];
    limit_.spend(1 + bounds.size() / 4);
    for (size_t i = 0; i < bounds.size(); i += 2) spans.push_back({bounds[i], bounds[i + 1]});
  }
  std::ranges::sort(spans);
  Bounds all;
  for (const auto& [start, stop] : spans) {
    if (!all.empty() && start <= all.back()) {
      all.back() = std::max(all.back(), stop);
    } else {
      all.append({start, stop});
    }
  }
  return *unions_.insert(key, add(all)).first;
}

const std::vector<Charsets::Part>& Charsets::partition(const SetIds& sets) {
  const Hash key = Hash{}.with_all(sets);
  if (const uint32_t* known = partition_ids_.find(key)) return partitions_[*known];
  std::vector<std::pair<Symbol, uint32_t>> changes;
  for (uint32_t holder = 0; holder < sets.size(); ++holder) {
    limit_.spend(4 + sets_[sets[holder]].size());
    for (const Symbol bound : sets_[sets[holder]]) changes.emplace_back(bound, holder);
  }
  std::ranges::sort(changes);

  std::vector<Part> parts;
  std::vector<Bounds> symbols;
  HashTable<uint32_t> part_of;
  Words holders;
  for (size_t i = 0; i < changes.size(); ++i) {
    const auto [start, holder] = changes[i];
    const auto place = std::ranges::lower_bound(holders, holder);
    if (place != holders.end() && *place == holder) {
      holders.erase(place);
    } else {
      holders.insert(place, holder);
    }
    limit_.spend(holders.size() / 8);
    if (holders.empty() || changes[i + 1].first == start) continue;
    const auto [part, is_new] = part_of.insert(Hash{}.with_all(holders), static_cast<uint32_t>(parts.size()));
    if (is_new) {
      parts.push_back({0, holders});
      symbols.emplace_back();
    }
    symbols[*part].append({start, changes[i + 1].first});
  }
  for (size_t part = 0; part < parts.size(); ++part) parts[part].symbols = add(symbols[part]);
  partition_ids_.insert(key, static_cast<uint32_t>(partitions_.size()));
  return partitions_.emplace_back(std::move(parts));
}

}  // namespace tokendex
