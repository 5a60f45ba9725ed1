#include "draft/json_cursor.hpp"

#include <algorithm>
#include <ranges>

#include "unique/checker.hpp"

namespace tokendex {
namespace {

bool is_in_scalar(uint8_t byte) {
  return is_digit(byte) || is_letter(byte) || byte == '-' || byte == '+' || byte == '.';
}

}  // namespace

JsonCursor::JsonCursor(const Transcript& transcript)
    : transcript_(transcript), at_(transcript.answer_start()), gap_start_(at_) {
  guess_layout();
  catch_up();
}

void JsonCursor::guess_layout() {
  constexpr size_t kNearby = 2048;
  const std::string_view prompt = transcript_.text().substr(0, at_).substr(at_ - std::min(at_, kNearby));
  const size_t key_end = prompt.rfind("\":");
  const size_t key = key_end == kNowhere || key_end == 0 ? kNowhere : prompt.rfind('"', key_end - 1);
  if (key == kNowhere || key == 0) return;
  space_after_colon_.holds = prompt.substr(key_end).starts_with("\": ");
  const size_t before = prompt.find_last_not_of(" \t", key - 1);
  if (before == kNowhere || prompt[before] != '\n') return;
  breaks_lines_[1].holds = true;
  if (key - before <= 5) indent_ = prompt.substr(before + 1, key - before - 1);
}

void JsonCursor::catch_up() {
  for (; at_ < transcript_.size(); ++at_) read(transcript_[at_]);
}

void JsonCursor::read(uint8_t byte) {
  if (place_ == JsonPlace::kText) {
    if (is_opener(byte)) open(byte);
  } else if (!skips_spaces()) {
    read_quoted(byte);
  } else if (is_space(byte)) {
    if (place_ == JsonPlace::kScalar) place_ = JsonPlace::kAfterValue;
    return;
  } else if (place_ != JsonPlace::kScalar || !is_in_scalar(byte)) {
    read_symbol(byte);
  }
  gap_start_ = at_ + 1;
}

void JsonCursor::read_quoted(uint8_t byte) {
  if (byte == '"' && !is_escaped_) {
    Range& key = levels_.back().key;
    if (place_ == JsonPlace::kKey) key.size = at_ + 1 - key.start;
    place_ = place_ == JsonPlace::kKey ? JsonPlace::kBeforeColon : JsonPlace::kAfterValue;
  } else if (byte == '\n') {
    leave_json();
  }
  is_escaped_ = byte == '\\' && !is_escaped_;
}

void JsonCursor::read_symbol(uint8_t byte) {
  Level& level = levels_.back();
  if (is_closer(byte)) {
    levels_.pop_back();
    place_ = levels_.empty() ? JsonPlace::kText : JsonPlace::kAfterValue;
  } else if (place_ == JsonPlace::kBeforeColon) {
    place_ = JsonPlace::kAfterColon;
    if (byte != ':') leave_json();
  } else if (place_ == JsonPlace::kScalar || place_ == JsonPlace::kAfterValue) {
    level = {level.is_object, level.commas + 1, {}, level.key, kNowhere, level.value, level.line};
    place_ = JsonPlace::kBeforeNext;
    if (byte != ',') leave_json();
  } else if (is_before_key()) {
    note_layout();
    level.key.start = at_;
    place_ = JsonPlace::kKey;
    if (byte != '"') leave_json();
  } else {
    note_layout();
    begin_value(byte);
  }
}

void JsonCursor::note_layout() {
  const Range gap{gap_start_, at_ - gap_start_};
  const bool breaks = text_of(gap).find('\n') != kNowhere;
  if (place_ == JsonPlace::kAfterColon) {
    space_after_colon_ = {gap.size > 0, true};
  } else if (place_ == JsonPlace::kBeforeNext) {
    if (!breaks) space_after_comma_ = {gap.size > 0, true};
  } else {
    breaks_lines_[size_t{levels_.back().is_object}] = {breaks, true};
    if (!breaks) return;
    levels_.back().line = gap;
    const std::string_view outer = outer_line();
    const std::string_view inner = text_of(gap).substr(text_of(gap).rfind('\n'));
    indent_ = inner.substr(std::min(inner.size(), outer.size() - outer.rfind('\n')));
    is_indent_seen_ = true;
  }
}

void JsonCursor::begin_value(uint8_t byte) {
  levels_.back().value = at_;
  if (is_opener(byte)) {
    open(byte);
  } else if (byte == '"' || is_in_scalar(byte)) {
    place_ = byte == '"' ? JsonPlace::kString : JsonPlace::kScalar;
  } else {
    leave_json();
  }
}

void JsonCursor::open(uint8_t bracket) {
  levels_.push_back({.is_object = bracket == '{'});
  place_ = JsonPlace::kBeforeFirst;
}

void JsonCursor::leave_json() {
  levels_.clear();
  place_ = JsonPlace::kText;
}

bool JsonCursor::is_before_key() const {
  return (place_ == JsonPlace::kBeforeFirst || place_ == JsonPlace::kBeforeNext) && levels_.back().is_object;
}

std::string_view JsonCursor::text_of(Range range) const {
  return range.size == 0 ? std::string_view() : transcript_.text().substr(range.start, range.size);
}

std::string_view JsonCursor::word() const {
  if (place_ == JsonPlace::kText || place_ > JsonPlace::kScalar) return {};
  const Level& level = levels_.back();
  return transcript_.text().substr(place_ == JsonPlace::kKey ? level.key.start : level.value);
}

// How the line begins on which the innermost bracket opened.
std::string_view JsonCursor::outer_line() const {
  for (const Level& level : levels_ | std::views::reverse | std::views::drop(1)) {
    if (level.line.size > 0) return text_of(level.line);
  }
  return "\n";
}

JsonCursor::Spacing JsonCursor::whole_spacing_before(uint8_t byte) const {
  const Level& level = levels_.back();
  const auto space_if = [](Habit habit) { return Spacing{habit.holds ? " " : "", habit.is_seen}; };
  if (is_closer(byte)) return {std::string(level.line.size > 0 ? outer_line() : ""), true};
  if (place_ == JsonPlace::kAfterColon) return space_if(space_after_colon_);
  if (place_ == JsonPlace::kBeforeNext) {
    if (level.line.size > 0) return {std::string(text_of(level.line)), true};
    return space_if(space_after_comma_.is_seen ? space_after_comma_ : space_after_colon_);
  }
  if (place_ != JsonPlace::kBeforeFirst) return {"", true};
  // The first array follows the objects, and the first object the arrays.
  const bool follows_arrays = breaks_lines_[0].is_seen && !(level.is_object && breaks_lines_[1].is_seen);
  const Habit habit = breaks_lines_[follows_arrays ? 0 : 1];
  if (!habit.holds && transcript_[gap_start_] != '\n') return {"", habit.is_seen};
  return {std::string(outer_line()) + indent_, is_indent_seen_};
}

JsonCursor::Spacing JsonCursor::spacing_before(uint8_t byte) const {
  if (!skips_spaces()) return {"", true};
  Spacing spacing = whole_spacing_before(byte);
  const std::string_view written = transcript_.text().substr(gap_start_);
  // Most tokenizers leave an indent's last space to the token after it.
  if (written.size() > 1 && written.back() == ' ' && !spacing.is_sure) return {" ", false};
  if (!spacing.text.starts_with(written)) return {"", false};
  spacing.text.erase(0, written.size());
  return spacing;
}

}  // namespace tokendex
