#include "match/forced.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/threads.hpp"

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
    detour_ = state.closing_bytes() < nearest_ ? 0 : detour_ + 1;
    nearest_ = std::min(nearest_, state.closing_bytes());
    add_work(length_, 1);
    return length_ <= kLongest && detour_ < kLongestDetour;
  }

 private:
  uint64_t nearest_ = UINT64_MAX;
  size_t detour_ = 0;
  uint64_t length_ = 0;
};

std::string forced_by_bytes(const Program& program, Stack state) {
  std::string text;
  Stepper stepper(program);
  for (Progress progress; !state.accepts() && progress.goes_on(state);) {
    const Moves moves = stepper.expand(state.threads());
    const uint32_t byte = only_byte(program, moves);
    if (byte == kNever) break;
    text.push_back(static_cast<char>(byte));
    state = {program, stepper.read(moves, static_cast<uint8_t>(byte))};
  }
  return text;
}

// Where the tokens cannot spell everything, more may be forced than the bytes alone show.
std::string forced_by_tokens(Index& index, Threads threads) {
  const Lexicon& lexicon = index.lexicon();
  std::string text;
  Stepper stepper(index.program());
  Words mask(lexicon.mask_words());
  std::vector<ByteSpan> unfinished{{}};  // What is left of each token that can be under way.
  for (Progress progress; !threads.empty();) {
    const auto state = std::make_shared<const Stack>(index.program(), threads);
    if (!progress.goes_on(*state)) break;
    if (std::erase_if(unfinished, [](ByteSpan rest) { return rest.empty(); }) > 0) {
      index.fill(state, {}, mask);
      for_each_bit(mask, [&](TokenId token) { unfinished.push_back(lexicon.text(token)); });
    }
    const auto differs = [&](ByteSpan rest) { return rest.empty() || rest[0] != unfinished[0][0]; };
    if (unfinished.empty() || std::ranges::any_of(unfinished, differs)) break;
    text.push_back(static_cast<char>(unfinished[0][0]));
    threads = stepper.advance(std::move(threads), unfinished[0].first(1));
    for (ByteSpan& rest : unfinished) rest = rest.subspan(1);
  }
  return text;
}

}  // namespace

std::string forced_bytes(Index& index, const StackPtr& state) {
  if (!state) return {};
  return index.spells_bytes() ? forced_by_bytes(index.program(), *state)
                              : forced_by_tokens(index, state->threads());
}

}  // namespace tokendex
