#include "draft/analogy.hpp"

#include <algorithm>
#include <string_view>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr size_t kLongestRequest = 600;
constexpr size_t kLongestCue = 24;

bool is_in_word(uint8_t byte) { return is_letter(byte) || is_digit(byte); }
int case_of(uint8_t byte) { return is_digit(byte) ? 1 : is_upper(byte) ? 2 : is_letter(byte) ? 3 : 0; }

std::string_view word_at(const Transcript& transcript, size_t start) {
  size_t end = start;
  while (end < start + kLongestCue && is_in_word(transcript[end])) ++end;
  return transcript.text().substr(start, end - start);
}

// The word before a place, with what parts the two.
std::string_view cue_before(const Transcript& transcript, size_t at) {
  const size_t first = at - std::min(at, kLongestCue);
  size_t start = at;
  while (start > first && !is_in_word(transcript[start - 1])) --start;
  while (start > first && is_in_word(transcript[start - 1])) --start;
  return transcript.text().substr(start, at - start);
}

}  // namespace

Analogy find_analogy(const Transcript& transcript, size_t example) {
  const std::string_view text = transcript.text();
  const size_t stop = transcript.answer_start();
  const std::string_view value = word_at(transcript, example + size_t{transcript[example] == '"'});
  const size_t first = std::max(kCommonTexts.size(), example - std::min(example, 2 * kLongestRequest));
  if (value.empty() || first >= example) return {};
  const std::string_view before = text.substr(first, example - first);
  size_t source = before.rfind(value);
  while (source != kNowhere && source > 0 && is_in_word(transcript[first + source - 1])) {
    source = before.rfind(value, source - 1);
  }
  const size_t closer = text.rfind('}', stop - 1);
  if (source == kNowhere || closer == kNowhere || closer < example) return {};

  charge(kLongestRequest / 8);
  const std::string_view cue = cue_before(transcript, first + source);
  const std::string_view answer = text.substr(stop, kLongestRequest);
  const size_t request = std::max(closer + 1, stop - std::min(stop, kLongestRequest));
  const bool recurs = text.substr(0, stop).find(value, request) != kNowhere;
  Analogy best{recurs ? Analogy::Example::kInBoth : Analogy::Example::kInItsOwn};
  for (size_t at = request; at < stop; ++at) {
    if (is_in_word(transcript[at - 1]) || case_of(transcript[at]) != case_of(bytes_in(value)[0])) continue;
    const std::string_view own = cue_before(transcript, at);
    const bool is_alike = bytes_in(own).back() == transcript[first + source - 1];
    const bool has_same_case = is_alike && case_of(bytes_in(own)[0]) == case_of(bytes_in(cue)[0]);
    const auto likeness = static_cast<uint8_t>(own == cue ? 4 : 1 + int{is_alike} + int{has_same_case});
    if (likeness <= best.likeness) continue;
    // A word of both requests belongs to the instructions.
    const std::string_view word = word_at(transcript, at);
    const bool is_new = likeness == 4 || is_digit(transcript[at]) || before.find(word) == kNowhere;
    if (is_new && answer.find(word) == kNowhere) best = {best.example, at, likeness};
  }
  return best;
}

}  // namespace tokendex
