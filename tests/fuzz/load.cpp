// A libFuzzer target: whatever the loaders accept must be safe to walk. tests/engine/fuzz_seeds.py writes
// inputs: a vocabulary, a walk's choices, shared partial masks, stored partial masks, and an index of either
// version.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "base/errors.hpp"
#include "base/work_limit.hpp"
#include "engine/forced_bytes.hpp"
#include "engine/matcher.hpp"
#include "engine/state_numbers.hpp"
#include "engine/work_ahead.hpp"
#include "migrations/version1.hpp"

namespace tokendex {
namespace {

constexpr size_t kMostSteps = 24;
constexpr size_t kMostTokens = 128;
constexpr size_t kSmallMemo = 16384;
constexpr uint32_t kBudgets = 16;

// The searches that take long have bounds of their own, which are minutes under the sanitizers. So an input
// ends once it has been charged this much work, and a timeout is a loop that charges none.
constexpr uint64_t kMostWork = 5000;

std::vector<uint8_t> read_bytes(Reader& reader) {
  const Words words = reader.array<uint32_t>();
  std::vector<uint8_t> bytes(words.size());
  std::ranges::transform(words, bytes.begin(), [](uint32_t word) { return static_cast<uint8_t>(word); });
  return bytes;
}

Program read_program(Reader& reader, const TokenTrie& vocabulary) {
  if (reader.word() != 1) return Program::read(reader, vocabulary.size());
  return convert({read_bytes(reader), reader.word(), read_bytes(reader), reader.array<uint32_t>(),
                  reader.array<uint32_t>(), reader.array<uint32_t>(), reader.array<uint32_t>()},
                 vocabulary);
}

void walk(Index& index, const TokenBudget& budget, WordSpan choices) {
  StateNumbers numbers(index);
  Matcher matcher(index, index.start(), budget);
  Words mask(index.vocabulary().mask_words());
  for (const uint32_t choice : choices.first(std::min(choices.size(), kMostSteps))) {
    matcher.fill(mask);
    Words allowed{choice};
    for_each_bit(mask, [&](TokenId token) { allowed.push_back(token); });
    if (allowed.size() > 1 && allowed.back() >= index.vocabulary().size()) __builtin_trap();
    matcher.advance(allowed[choice % allowed.size()]);
    if (!numbers.state(numbers.number(matcher.state()))) __builtin_trap();
  }
  static_cast<void>(matcher.was_cut());
  forced_bytes(index, matcher.before(matcher.count() / 2).state());
}

void load_and_walk(Reader reader) {
  WorkLimit account = WorkLimit::of_step(kMostWork);
  const WorkLimit::Payer payer(account);
  const SharedMaskCache all_text(TokenTexts{read_bytes(reader), reader.array<uint32_t>()});
  const auto mask_cache = std::make_shared<SharedMaskCache>(all_text, reader.array<uint32_t>());
  const TokenTrie& vocabulary = mask_cache->vocabulary();
  if (vocabulary.size() > kMostTokens) return;
  const uint32_t max_tokens = reader.word();
  const Words choices = reader.array<uint32_t>();
  if (const Words shared = reader.array<uint32_t>(); !shared.empty()) mask_cache->load(bytes_of(shared));
  StoredMasks stored(bytes_of(reader.array<uint32_t>()));
  Index index(mask_cache, read_program(reader, vocabulary), {vocabulary.size() - 1}, std::move(stored),
              kSmallMemo);
  walk(index, {}, choices);
  if (const std::optional budget = index.budget(index.start(), max_tokens % kBudgets)) {
    walk(index, *budget, choices);
  }
  work_ahead(index, max_tokens % 2048);
  static_cast<void>(mask_cache->store());
}

}  // namespace
}  // namespace tokendex

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(*-identifier-naming)
  try {
    tokendex::load_and_walk(tokendex::Reader({data, size}));
  } catch (const tokendex::FormatError&) {
    return 0;
  } catch (const tokendex::LimitError&) {
    return 0;
  } catch (const std::invalid_argument&) {
    return 0;
  }
  return 0;
}
