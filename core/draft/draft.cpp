#include "draft/draft.hpp"

#include <algorithm>
#include <string>

#include "base/errors.hpp"
#include "base/work_limit.hpp"
#include "draft/encoder.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kMostGuessWork = 2000;  // About 2 ms: a guess must cost far less than a forward pass.

constexpr float kGuessedSpacing = 0.75F;
constexpr float kTokenKept = 0.99F;      // The model may spell the right text in other tokens.
constexpr float kUnfinishedWord = 0.5F;  // What comes next may merge with it.

struct Guess {
  std::string text;            // It may end in one byte that is too unlikely, which shows where a word ends.
  std::vector<float> chances;  // [byte], but for that one
  Words specials;              // For the marks.
};

struct Pick {
  uint8_t byte = 0;  // 0 if there is none.
  float chance = 0;
  float chance_of_spacing = 0;  // A space before a number is a token whatever the digit is.
};

Pick pick(Guesser& guesser) {
  const std::span options = guesser.options();
  if (options.size() == 1) return {options[0].byte, 1, 1};
  rank(guesser.situation(), options);
  const JsonPlace place = guesser.cursor().place();
  float digits = 0;
  for (const Option& option : options) digits += is_digit(option.byte) ? option.chance : 0;
  Pick best;
  float most = 0;
  for (const Option& option : options) {
    const uint8_t byte = option.byte;
    const bool starts_number = place > JsonPlace::kScalar && is_digit(byte);
    const float spacing = starts_number ? std::min(digits, 1.0F) : option.chance;
    const float worth = option.chance + spacing;
    if (byte == 0 || worth <= most) continue;
    best = {byte, option.chance, spacing};
    most = worth;
  }
  return best;
}

// False where the guess ends.
bool extend(Guesser& guesser, float least_chance, Guess& guess) {
  guesser.look();
  const Pick best = pick(guesser);
  if (best.byte == 0) return false;
  float before = guess.chances.empty() ? 1 : guess.chances.back();
  const auto add = [&](uint8_t byte, float chance) {
    guess.text.push_back(static_cast<char>(byte));
    if (before * chance >= least_chance) guess.chances.push_back(before * chance);
    return guess.chances.size() == guess.text.size();
  };
  if (best.byte >= kEosMark) {
    guess.specials.push_back(guesser.token_of_mark(best.byte));
    return add(best.byte, best.chance) && best.byte != kEosMark &&
           guesser.push_special(guess.specials.back());
  }
  if (guesser.may_space() && !is_space(best.byte)) {
    const auto [spacing, is_sure] = guesser.cursor().spacing_before(best.byte);
    before *= is_sure ? 1 : kGuessedSpacing;
    for (const uint8_t space : bytes_in(spacing)) {
      if (!guesser.push(space)) break;
      if (!add(space, best.chance_of_spacing)) return false;
    }
  }
  return guesser.push(best.byte) && add(best.byte, best.chance);
}

void guess_text(const DraftRequest& request, const DraftLimits& limits, Guess& guess) {
  Guesser guesser(request);
  const Encoder encoder(request.vocabulary);
  // Each word is a token or more.
  for (size_t words = 0, start = 0;
       words < limits.max_tokens && extend(guesser, limits.least_chance, guess);) {
    for (ByteSpan rest = bytes_in(guess.text).subspan(start); encoder.word_size(rest) < rest.size();
         ++words) {
      start += encoder.word_size(rest);
      rest = bytes_in(guess.text).subspan(start);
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

Words choices_along(const DraftRequest& request, WordSpan tokens, size_t count) {
  std::string text;
  size_t stop = kNowhere;
  for (const TokenId& token : tokens) {
    if (static_cast<size_t>(&token - tokens.data()) == count) stop = text.size();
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
  for (size_t at = 0; at < std::min(stop, text.size());) {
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
