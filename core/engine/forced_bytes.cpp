#include "engine/forced_bytes.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr size_t kLongest = size_t{4} << 20;
// A forced text may lead away from the end only where the tokens lack bytes, or the index is forged.
constexpr size_t kLongestDetour = size_t{1} << 12;

// kNever unless all the moves read just one byte, the same.
uint32_t only_byte(const Program& program, const Moves& moves) {
  uint8_t lowest = UINT8_MAX;
  uint8_t highest = 0;
  for (const Move& move : moves) {
    if (move.kind != EdgeKind::kRead) return kNever;
    program.spellings.for_each_range(move.label, [&](const ByteRange& range) {
      lowest = std::min(lowest, range.first);
      highest = std::max(highest, range.last);
    });
  }
  return lowest == highest ? lowest : kNever;
}

// Says when a forced text is as long as it may be.
class Progress {
 public:
  bool goes_on(const Stack& state) {
    detour_ = state.completion_bytes() < nearest_ ? 0 : detour_ + 1;
    nearest_ = std::min(nearest_, state.completion_bytes());
    charge(1);
    return ++length_ <= kLongest && detour_ < kLongestDetour;
  }

 private:
  uint64_t nearest_ = UINT64_MAX;
  size_t detour_ = 0;
  uint64_t length_ = 0;
};

// kNever unless a uniqueness checker leaves just one of the moves' bytes.
uint32_t only_new_byte(Index& index, const State& state, const Moves& moves) {
  Stepper stepper(index.program());
  uint32_t found = kNever;
  for (uint32_t each = 0; each <= UINT8_MAX; ++each) {
    const auto byte = static_cast<uint8_t>(each);
    if (stepper.read(moves, byte).empty() || !index.after_bytes(state, {&byte, 1})) continue;
    if (found != kNever) return kNever;
    found = byte;
  }
  return found;
}

std::string forced_by_bytes(Index& index, std::optional<State> state) {
  std::string text;
  Stepper stepper(index.program());
  for (Progress progress; state && !state->stack.accepts() && progress.goes_on(state->stack);) {
    const Moves moves = stepper.expand(state->stack.threads());
    uint32_t only = only_byte(index.program(), moves);
    if (only == kNever && state->has_checker()) only = only_new_byte(index, *state, moves);
    if (only == kNever) break;
    const auto byte = static_cast<uint8_t>(only);
    text.push_back(static_cast<char>(byte));
    state = index.read(*state, {&byte, 1});
  }
  return text;
}

// Where the tokens cannot spell everything, more may be forced than the bytes alone show.
std::string forced_by_tokens(Index& index, std::optional<State> state) {
  const TokenTrie& vocabulary = index.vocabulary();
  std::string text;
  Words mask(vocabulary.mask_words());
  std::vector<ByteSpan> unfinished{{}};  // What is left of each token that can be under way.
  for (Progress progress; state && progress.goes_on(state->stack);) {
    if (std::erase_if(unfinished, [](ByteSpan rest) { return rest.empty(); }) > 0) {
      index.fill(std::make_shared<const State>(*state), {}, mask);
      for_each_bit(mask, [&](TokenId token) { unfinished.push_back(vocabulary.text(token)); });
    }
    charge(unfinished.size() / 4);
    const auto differs = [&](ByteSpan rest) { return rest.empty() || rest[0] != unfinished[0][0]; };
    if (unfinished.empty() || std::ranges::any_of(unfinished, differs)) break;
    text.push_back(static_cast<char>(unfinished[0][0]));
    state = index.read(*state, unfinished[0].first(1));
    for (ByteSpan& rest : unfinished) rest = rest.subspan(1);
  }
  return text;
}

}  // namespace

std::string forced_bytes(Index& index, const StatePtr& state) {
  if (!state) return {};
  return index.spells_bytes() ? forced_by_bytes(index, *state) : forced_by_tokens(index, *state);
}

}  // namespace tokendex
