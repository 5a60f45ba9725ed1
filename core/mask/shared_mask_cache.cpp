#include "mask/shared_mask_cache.hpp"

#include <algorithm>
#include <vector>

#include "base/hash.hpp"
#include "base/threads.hpp"
#include "mask/idle_exits.hpp"
#include "mask/pool.hpp"

namespace tokendex {
namespace {

constexpr size_t kUsualDescription = 250;
constexpr size_t kLongestDescription = 2048;
constexpr size_t kMostBytes = size_t{4} << 20;

// Numbers things in the order in which they are first met.
class Numbering {
 public:
  uint32_t operator()(uint32_t id) {
    const auto [number, is_new] = numbers_.insert(hash_of_id(id), static_cast<uint32_t>(order_.size()));
    if (is_new) order_.push_back(id);
    return *number;
  }
  [[nodiscard]] const Words& order() const { return order_; }

 private:
  Words order_;
  HashTable<uint32_t> numbers_;
};

size_t words_of(const TokenSet& tokens) {
  return tokens.dense.size() + tokens.removed.size() + tokens.added.size();
}

size_t viewed_words(const PartialMask& partial) {
  size_t words = words_of(partial.tokens) + partial.exits.words().size() + partial.groups.records.size();
  partial.groups.for_each(
      [&](const Group& group) { words += words_of(group.tokens) + group.lengths.size(); });
  return words;
}

// What an entry holds, once its partial mask borrows nothing.
size_t entry_bytes(WordSpan description, const PartialMask& partial) {
  return sizeof(OwnedMask) + description.size_bytes() + viewed_words(partial) * sizeof(uint32_t);
}

// A lender may be a whole file's pool, which one small partial mask would keep in memory.
PartialMaskPtr without_lender(const PartialMask& partial) {
  std::vector<Group> groups;
  partial.groups.for_each([&](const Group& group) { groups.push_back(group); });
  return std::make_shared<const OwnedMask>(packed(partial, groups));
}

}  // namespace

std::optional<Words> describe(const Program& program, const Frame& frame) {
  Numbering nodes;
  Numbering spellings;
  const auto spelling = [&](SpellingId id) {
    return id < kFirstSpelling ? id : kFirstSpelling + spellings(id);
  };
  const ByteSet& follow = program.rule_of(frame.node).follow;
  Words words;
  words.reserve(kUsualDescription);
  words.assign(follow.words.begin(), follow.words.end());
  words.insert(words.end(), {nodes(frame.node), spelling(frame.spelling)});
  for (size_t next = 0; next < nodes.order().size(); ++next) {
    const NodeId id = nodes.order()[next];
    const Node& node = program.nodes[id];
    const std::span edges = program.edges_of(id);
    const WordSpan row = program.lengths[node.lengths].row();
    if (program.rule_of(id).is_unordered()) return std::nullopt;
    if (words.size() + row.size() + 2 * edges.size() > kLongestDescription) return std::nullopt;
    words.insert(words.end(), {uint32_t{node.accepts()}, node.shortest, program.rule_of(id).stride,
                               static_cast<uint32_t>(row.size()), static_cast<uint32_t>(edges.size())});
    append(words, row);
    for (const Edge& edge : edges) {
      const uint32_t label = edge.kind() == EdgeKind::kRead ? spelling(edge.label()) : 0;
      words.push_back(edge.relabelled(label, 0).packed);
      words.push_back(nodes(edge.target));
      if (edge.kind() != EdgeKind::kCall) continue;
      const Call& call = program.calls[edge.label()];
      words.insert(words.end(), {nodes(call.start), call.counts.least, call.counts.most});
    }
  }
  for (size_t next = 0; next < spellings.order().size();) {
    if (words.size() > 4 * kLongestDescription) return std::nullopt;
    program.spellings.for_each_range(spellings.order()[next++], [&](const ByteRange& range) {
      words.push_back(uint32_t{range.first} << 8 | range.last);
      words.push_back(spelling(range.next));
    });
    words.push_back(kNever);
  }
  if (AfterWord::matters(program.rule_of(frame.node))) {
    const auto [first_bytes, second_bytes] = AfterWord::of(program, frame.node);
    append<uint32_t>(words, first_bytes.words);
    append<uint32_t>(words, second_bytes.words);
  }
  return words;
}

PartialMaskPtr SharedMaskCache::find(const Words& description) {
  const auto lock = lock_tables();
  const auto found = shared_->entries.find(description);
  if (found == shared_->entries.end()) return nullptr;
  found->second.used = ++shared_->clock;
  return found->second.partial;
}

void SharedMaskCache::insert(Words description, PartialMaskPtr partial) {
  keep(std::move(description), std::move(partial), true);
}

void SharedMaskCache::keep(Words description, PartialMaskPtr partial, bool is_new) {
  const size_t bytes = entry_bytes(description, *partial);
  if (bytes > kMostBytes / 4) return;
  description.shrink_to_fit();
  if (partial->lender) partial = without_lender(*partial);
  const auto lock = lock_tables();
  if (!shared_->entries
           .try_emplace(std::move(description), Entry{std::move(partial), bytes, ++shared_->clock})
           .second)
    return;
  shared_->learnt += uint64_t{is_new};
  for (shared_->bytes += bytes; shared_->bytes > kMostBytes;) {
    const auto oldest =
        std::ranges::min_element(shared_->entries, {}, [](const auto& each) { return each.second.used; });
    shared_->bytes -= oldest->second.bytes;
    shared_->entries.erase(oldest);
  }
}

uint64_t SharedMaskCache::learnt() const {
  const auto lock = lock_tables();
  return shared_->learnt;
}

// The positions of each description and its partial mask, oldest first, and then the pool.
Words SharedMaskCache::store() const {
  std::vector<std::pair<Words, Entry>> entries;
  {
    const auto lock = lock_tables();
    entries.assign(shared_->entries.begin(), shared_->entries.end());
  }
  std::ranges::sort(entries, {}, [](const auto& each) { return each.second.used; });
  PoolWriter pool;
  Words positions;
  for (const auto& [description, entry] : entries) {
    positions.push_back(pool.add(description));
    positions.push_back(pool.add(*entry.partial));
  }
  Words words;
  append_array(words, positions);
  append_array(words, pool.words());
  return words;
}

void SharedMaskCache::load(ByteSpan data) {
  Reader reader(data);
  const Words positions = reader.array<uint32_t>();
  const auto pool = std::make_shared<const Words>(reader.array<uint32_t>());
  require_sound(reader.at_end() && positions.size() % 2 == 0);
  std::vector<std::pair<Words, PartialMaskPtr>> entries;
  size_t bytes = 0;
  for (size_t i = 0; i < positions.size(); i += 2) {
    require_sound(is_sound_array(*pool, positions[i]) && is_sound_mask(*pool, positions[i + 1], vocabulary_));
    const WordSpan description = array_at(*pool, positions[i]);
    auto partial = std::make_shared<const OwnedMask>(OwnedMask{mask_at(*pool, positions[i + 1]), {}, pool});
    bytes += entry_bytes(description, *partial);
    require_sound(bytes <= kMostBytes);
    entries.emplace_back(Words(description.begin(), description.end()), std::move(partial));
  }
  for (auto& [description, partial] : entries) keep(std::move(description), std::move(partial), false);
}

}  // namespace tokendex
