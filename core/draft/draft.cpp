#include "draft/draft.hpp"

#include <algorithm>
#include <string>

#include "base/errors.hpp"
#include "base/work_limit.hpp"
#include "draft/encoder.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kMostGuessWork = 2000;  // About 2 ms: a guess must cost far less than a forward pass.
constexpr float kSureSpacing = 0.99F;
constexpr float kGuessedSpacing = 0.75F;
constexpr float kTokenKept = 0.99F;      // The model may spell the right text in other tokens.
constexpr float kUnfinishedWord = 0.5F;  // What comes next may merge with it.
// A string's end is worth more than its next byte, since several likely tokens follow it.
constexpr float kWorthOfQuote = 1.5F;

struct Guess {
  std::string text;            // It may end in one byte that is too unlikely, which shows where a word ends.
  std::vector<float> chances;  // [byte], but for that one
  Words specials;              // For the marks.
};

const Option& best_option(Guesser& guesser) {
  const std::span options = guesser.options();
  if (options.size() > 1) {
    rank(guesser.situation(), options);
  } else {
    options[0].chance = 1;
  }
  const bool is_in_string = guesser.cursor().place() == JsonPlace::kString;
  return *std::ranges::max_element(options, {}, [&](const Option& option) {
    return option.byte == 0 ? -1 : option.chance * (is_in_string && option.byte == '"' ? kWorthOfQuote : 1);
  });
}

void guess_text(const DraftRequest& request, const DraftLimits& limits, Guess& guess) {
  Guesser guesser(request);
  const Encoder encoder(request.vocabulary);
  float chance = 1;
  const auto add = [&](uint8_t byte) {
    guess.text.push_back(static_cast<char>(byte));
    guess.chances.push_back(chance);
  };
  for (size_t words = 0, word_start = 0; words < limits.max_tokens;) {
    guesser.look();
    if (guesser.options().empty()) return;
    const Option best = best_option(guesser);
    if (best.byte == 0) return;
    const auto [spacing, is_sure] = guesser.cursor().spacing_before(best.byte);
    chance *= best.chance;
    if (guesser.cursor().skips_spaces())
      chance *= !is_sure ? kGuessedSpacing : spacing.empty() ? 1 : kSureSpacing;
    // The space before a value is as good whatever the value is.
    const bool is_any_spacing = !spacing.empty() && guesser.cursor().place() == JsonPlace::kAfterColon;
    if (chance < limits.least_chance) {
      if (is_any_spacing && is_digit(best.byte) && guesser.push(' ')) {
        guess.chances.push_back(chance / best.chance);
        guess.text.push_back(' ');
      } else {
        guess.text += spacing;
      }
      guess.text.push_back(static_cast<char>(best.byte));
      return;
    }
    if (best.byte >= kEosMark) {
      guess.specials.push_back(guesser.token_of_mark(best.byte));
      add(best.byte);
      if (best.byte == kEosMark || !guesser.push_special(guess.specials.back())) return;
    } else {
      for (const uint8_t space : bytes_in(is_space(best.byte) ? "" : std::string_view(spacing))) {
        if (!guesser.push(space)) break;
        add(space);
      }
      if (!guesser.push(best.byte)) return;
      add(best.byte);
    }
    while (true) {
      const ByteSpan rest = bytes_in(guess.text).subspan(word_start);
      const size_t size = encoder.word_size(rest);
      if (size == rest.size()) break;
      word_start += size;
      ++words;
    }
  }
}

Draft encode(const TokenTrie& vocabulary, const Guess& guess, const DraftLimits& limits) {
  const Encoder encoder(vocabulary);
  const ByteSpan text = bytes_in(guess.text);
  Draft draft;
  Words tokens;
  float kept = 1;
  bool is_spelt = true;
  for (size_t at = 0, marks = 0; at < guess.chances.size() && is_spelt;) {
    const ByteSpan word = text.subspan(at, encoder.word_size(text.subspan(at)));
    tokens.clear();
    if (word[0] >= kEosMark) {
      tokens.push_back(guess.specials[marks++]);
    } else {
      is_spelt = encoder.encode_word(word, tokens);
    }
    if (at + word.size() > guess.chances.size() && is_letter(word.back())) kept *= kUnfinishedWord;
    for (const TokenId token : tokens) {
      at += std::max<size_t>(vocabulary.text(token).size(), 1);
      kept *= kTokenKept;
      if (at > guess.chances.size() || kept * guess.chances[at - 1] < limits.least_chance) return draft;
      draft.tokens.push_back(token);
      draft.chances.push_back(kept * guess.chances[at - 1]);
      if (draft.tokens.size() == limits.max_tokens) return draft;
    }
  }
  return draft;
}

template <class Work>
void until_spent(uint64_t units, Work work) {
  WorkLimit limit = WorkLimit::of_step(units);
  const WorkLimit::Payer payer(limit);
  try {
    work();
  } catch (const LimitError&) {  // NOLINT(bugprone-empty-catch): what it did until then is the result.
  }
}

template <class Known>
uint32_t append_rows(const Known& known, uint32_t first_row, Words& rows) {
  for (size_t feature = 0; feature < Known::kCount; ++feature) {
    rows.push_back(first_row + known.features[feature]);
    first_row += Known::kValues[feature];
  }
  return first_row;
}

void append_choice(Guesser& guesser, uint8_t truth, Words& rows) {
  guesser.look();
  const std::span options = guesser.options();
  if (options.size() < 2) return;
  const bool is_option = std::ranges::count(options, truth, &Option::byte) > 0;
  if (!is_option && options.back().byte != 0) return;
  for (const Option& option : options) {
    rows.insert(rows.end(),
                {uint32_t{&option == options.data()}, uint32_t{option.byte == (is_option ? truth : 0)}});
    append_rows(option, append_rows(guesser.situation(), 0, rows), rows);
  }
}

}  // namespace

Draft make_draft(const DraftRequest& request, const DraftLimits& limits) {
  Guess guess;
  const uint64_t guess_work = std::min(limits.max_step_work / 2, kMostGuessWork);
  until_spent(guess_work, [&] { guess_text(request, limits, guess); });
  Draft draft = encode(request.vocabulary, guess, limits);
  if (request.matcher == nullptr) return draft;

  size_t allowed = 0;
  until_spent(limits.max_step_work - guess_work, [&] {
    Matcher matcher = *request.matcher;
    while (allowed < draft.tokens.size() && matcher.state() && matcher.advance(draft.tokens[allowed]))
      ++allowed;
  });
  draft.tokens.resize(allowed);
  draft.chances.resize(allowed);
  return draft;
}

Words choices_along(const DraftRequest& request, WordSpan tokens) {
  std::string text;
  for (const TokenId token : tokens) {
    const ByteSpan bytes = token < request.vocabulary.size() ? request.vocabulary.text(token) : ByteSpan();
    text.append(bytes.begin(), bytes.end());
    if (!bytes.empty()) continue;
    const bool is_eos =
        request.matcher != nullptr && std::ranges::count(request.matcher->index().eos(), token) > 0;
    text.push_back(static_cast<char>(is_eos ? kEosMark : kSpecialMark));
    break;
  }
  Guesser guesser(request);
  Words rows;
  for (size_t at = 0; at < text.size();) {
    const size_t symbol = guesser.cursor().skips_spaces() ? text.find_first_not_of(" \n\t\r", at) : at;
    if (symbol == kNowhere) break;
    append_choice(guesser, bytes_in(text)[symbol], rows);
    for (; at <= symbol; ++at) {
      if (!guesser.push(bytes_in(text)[at])) return rows;
    }
  }
  return rows;
}

}  // namespace tokendex
