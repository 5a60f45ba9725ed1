#include "unique/unused_values.hpp"

#include <algorithm>
#include <string>

#include "base/threads.hpp"
#include "base/work_limit.hpp"
#include "unique/separators.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kMostNewNodes = 20'000;  // What a task has done by then serves the next.
constexpr uint32_t kMostCounted = 1000;
constexpr uint32_t kMostFrames = 4;
constexpr uint32_t kMostThreadsKept = 64;
constexpr uint32_t kLongestEscape = 12;
constexpr uint64_t kStepsPerNode = 24;

using UnusedPtr = std::shared_ptr<const Unused>;
using Role = UniquenessChecker::Rivals::Role;

bool is_digit(uint32_t byte) { return byte >= '0' && byte <= '9'; }

bool is_after_scalar(const ByteSet& follow) {
  ByteSet bytes;
  for (const char byte : kAfterScalar) bytes.add(static_cast<uint8_t>(byte));
  bytes.add(':');
  return bytes.includes(follow);
}

void add(Unused& unused, uint32_t count, uint64_t bytes) {
  unused.count = std::min(unused.count + count, kMostCounted);
  unused.bytes = std::max(unused.bytes, bytes);
}

}  // namespace

// Its functions give false or null once the task has worked out too many nodes.
// NOLINTBEGIN(misc-no-recursion): a block is short.
class UnusedValues::Search {
 public:
  Search(UnusedValues& owner, const Top& top, Role role)
      : program_(owner.program_), dfa_(owner.dfa_), new_nodes_(owner.new_nodes_), top_(top), role_(role) {}

  UnusedPtr at(Dfa::State state, const SeenNode& node, uint32_t digits) {
    const uint32_t flags = uint32_t{top_.ends_scalar} << 1 | uint32_t{top_.bars_repeat};
    const Hash key = dfa_[state].hash().with(static_cast<uint32_t>(role_), flags);
    if (const auto lock = lock_tables(); node.unused && node.unused->key == key) return node.unused;
    if (++new_nodes_ > kMostNewNodes) return nullptr;
    charge(kStepsPerNode);
    dfa_.keep_small();
    Unused made{key, 0, false, dfa_[state].completion_bytes()};
    // The value goes on in another block, or may do so in a frame that was cut off.
    made.is_open = node.children.empty() || (dfa_[state].accepts() && (digits == 0 || !top_.ends_scalar));
    if (!made.is_open &&
        !(digits == 0 ? add_strings(state, node, made) : add_integers(state, node, digits, made)))
      return nullptr;
    UnusedPtr result = std::make_shared<const Unused>(std::move(made));
    UnusedPtr replaced = result;  // It is freed after the lock.
    const auto lock = lock_tables();
    node.unused.swap(replaced);
    return result;
  }

 private:
  Dfa::State next(Dfa::State state, uint32_t byte) {
    return dfa_.next({state}, static_cast<uint8_t>(byte)).state;
  }

  // The state follows a scalar that was seen before.
  [[nodiscard]] bool may_go_on(Dfa::State state) const {
    return role_ == Role::kPartOfItem ||
           (role_ == Role::kItem && !has_only_guards(program_, dfa_[state], top_.bars_repeat));
  }

  bool add_strings(Dfa::State state, const SeenNode& node, Unused& unused) {
    for (uint32_t byte = 0; byte <= UINT8_MAX; ++byte) {
      const Dfa::State after = next(state, byte);
      if (after == Dfa::kDead || byte == '\\') continue;
      const SeenNode* child = node.child(byte == '"' ? kEndOfScalar : static_cast<uint8_t>(byte));
      if (child == nullptr) {
        add(unused, 1, 1 + dfa_[after].completion_bytes());
      } else if (byte == '"') {
        unused.is_open |= may_go_on(after);
      } else if (UnusedPtr further = at(after, *child, 0)) {
        add(unused, further->count, further->count > 0 ? 1 + further->bytes : 0);
        unused.is_open |= further->count == 0 && further->is_open;
        if (further->count == 0 || !further->scarce.empty())
          unused.scarce.emplace_back(byte, std::move(further));
      } else {
        return false;
      }
    }
    return unused.count > 0 || add_escaped(state, node, unused);
  }

  // An escape may spell what a plain byte does, so it counts only where those lead to nothing, and then once.
  bool add_escaped(Dfa::State start, const SeenNode& node, Unused& unused) {
    struct Way {
      Dfa::State state;
      Escape escape;
      uint32_t length;
      uint64_t bytes;  // The most on the way.
    };
    std::vector<Way> pending{{start, {}, 0, 0}};
    while (!pending.empty() && unused.count == 0) {
      const Way way = pending.back();
      pending.pop_back();
      unused.is_open |= way.length == kLongestEscape || dfa_[way.state].accepts();
      charge(kStepsPerNode);
      for (uint32_t byte = 0; byte <= UINT8_MAX && way.length < kLongestEscape && unused.count == 0; ++byte) {
        Way on{next(way.state, byte), way.escape, way.length + 1, way.bytes};
        if (on.state == Dfa::kDead) continue;
        if (!on.escape.is_open() && byte != '\\') {
          unused.is_open |= way.length > 0;  // Half of a surrogate pair stands alone.
          continue;
        }
        on.bytes = std::max(on.bytes, on.length + dfa_[on.state].completion_bytes());
        const std::string character = on.escape.read(static_cast<uint8_t>(byte));
        if (character.empty()) {
          pending.push_back(on);
        } else if (!add_character(on.state, node, character, on.length, on.bytes, unused)) {
          return false;
        }
      }
    }
    return true;
  }

  bool add_character(Dfa::State after, const SeenNode& from, const std::string& character, uint32_t length,
                     uint64_t bytes, Unused& unused) {
    const SeenNode* node = &from;
    for (size_t i = 0; i < character.size() && node != nullptr && !node->children.empty(); ++i)
      node = node->child(static_cast<uint8_t>(character[i]));
    if (node == nullptr) {
      add(unused, 1, bytes);
      return true;
    }
    const UnusedPtr further = at(after, *node, 0);
    if (further && further->count > 0) add(unused, 1, std::max(bytes, length + further->bytes));
    unused.is_open |= further && further->is_open;
    return further != nullptr;
  }

  // Only plain digits count. A fraction or an exponent may lead to any value.
  bool add_integers(Dfa::State state, const SeenNode& node, uint32_t digits, Unused& unused) {
    if (const std::optional bytes = bytes_if_ended(state); bytes && node.child(kEndOfScalar) == nullptr) {
      add(unused, 1, *bytes);
    } else if (bytes) {
      unused.is_open |= may_go_on(state);
    }
    for (uint32_t byte = '+'; byte <= 'e'; ++byte) {
      const Dfa::State after = Numeral::may_hold(static_cast<uint8_t>(byte)) ? next(state, byte) : Dfa::kDead;
      if (after == Dfa::kDead) continue;
      const SeenNode* child = node.child(static_cast<uint8_t>(byte));
      if (!is_digit(byte) || child == nullptr) {
        const std::optional bytes = is_digit(byte) ? bytes_of_integer(after, digits + 1) : std::nullopt;
        if (bytes) add(unused, 1, 1 + *bytes);
        unused.is_open |= !bytes;
      } else if (const UnusedPtr further = at(after, *child, digits + 1)) {
        add(unused, further->count, further->count > 0 ? 1 + further->bytes : 0);
        unused.is_open |= further->is_open;
      } else {
        return false;
      }
    }
    return true;
  }

  // Nothing if the number cannot end here.
  std::optional<uint64_t> bytes_if_ended(Dfa::State state) {
    std::optional<uint64_t> bytes;
    if (top_.ends_scalar && dfa_[state].accepts()) bytes = 0;
    for (const char byte : kAfterScalar) {
      const Dfa::State after = next(state, static_cast<uint8_t>(byte));
      if (after != Dfa::kDead) bytes = std::max(bytes.value_or(0), 1 + dfa_[after].completion_bytes());
    }
    return bytes;
  }

  // Of one way on by digits alone, to an integer that a double holds exactly. Nothing if it finds none.
  std::optional<uint64_t> bytes_of_integer(Dfa::State state, uint32_t digits) {
    uint64_t most = 0;
    for (uint32_t length = 0; state != Dfa::kDead && digits + length <= Numeral::kDigitsOfDouble; ++length) {
      charge(2);
      most = std::max(most, length + dfa_[state].completion_bytes());
      if (const std::optional bytes = bytes_if_ended(state)) return std::max(most, length + *bytes);
      const Dfa::State before = std::exchange(state, Dfa::kDead);
      for (uint32_t digit = '0'; digit <= '9' && state == Dfa::kDead; ++digit) state = next(before, digit);
    }
    return std::nullopt;
  }

  const Program& program_;
  Dfa& dfa_;
  uint32_t& new_nodes_;
  Top top_;
  Role role_;
};

// Where it cuts is a guess, and a poor one only leaves more open.
Threads UnusedValues::cut(const Stack& stack, uint32_t depth, uint32_t& visits, Top& top) const {
  Threads threads = stack.threads();
  charge(threads.size());
  for (auto& [frame, below] : threads) {
    const ByteSet& follow = program_.rule_of(frame.node).follow;
    const bool ends_scalar = is_after_scalar(follow);
    if (below && !ends_scalar && follow != ByteSet::all() && depth < kMostFrames &&
        ++visits < kMostThreadsKept) {
      below = std::make_shared<const Stack>(program_, cut(*below, depth + 1, visits, top));
    } else if (const StackPtr dropped = std::exchange(below, nullptr)) {
      top.bytes_below = std::max(top.bytes_below, dropped->completion_bytes());
      top.ends_scalar &= ends_scalar;
      top.bars_repeat = top.bars_repeat && has_only_guards(program_, *dropped, true);
    }
  }
  normalise(program_, threads);
  return threads;
}
// NOLINTEND(misc-no-recursion)

std::optional<UnusedValues::Found> UnusedValues::at(Dfa::State state, const UniquenessChecker& checker) {
  const std::optional rivals = checker.rivals();
  if (!rivals) return std::nullopt;
  if (state >= tops_.size()) tops_.resize(dfa_.size());
  if (tops_[state].state == Dfa::kDead) {
    Top top;
    uint32_t visits = 0;
    Threads threads = cut(dfa_[state], 1, visits, top);
    top.state = dfa_.add(std::move(threads));
    tops_[state] = top;
  }
  const Top& top = tops_[state];
  UnusedPtr unused = Search(*this, top, rivals->role).at(top.state, *rivals->node, rivals->digits);
  return unused ? std::optional(Found{std::move(unused), rivals->recent, top.bytes_below}) : std::nullopt;
}

}  // namespace tokendex
