#include "draft/precedents.hpp"

#include <algorithm>
#include <ranges>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr size_t kLongestValue = 4096;
constexpr size_t kLongestKey = 80;
constexpr size_t kLongestHintedSchema = 1024;
constexpr size_t kMostArrays = 4;  // Within each other.

// A schema's own keywords are likely names of properties too.
bool is_annotation(std::string_view key) {
  return key == "\"type\"" || key == "\"description\"" || key == "\"title\"" || key == "\"id\"";
}

}  // namespace

const std::vector<size_t>& Precedents::key_ends() {
  if (keys_found_to_ == 0) {
    charge(transcript_.size() / 512);
    key_ends_.reserve(transcript_.size() / 16);
    transcript_.for_each_pair('"', ':', [&](size_t end) { key_ends_.push_back(end); });
    keys_found_to_ = transcript_.size();
  }
  for (; keys_found_to_ < transcript_.size(); ++keys_found_to_) {
    if (transcript_[keys_found_to_] == ':' && transcript_[keys_found_to_ - 1] == '"')
      key_ends_.push_back(keys_found_to_ + 1);
  }
  return key_ends_;
}

// With its quotes. Empty if it is too long.
std::string_view Precedents::key_before(size_t end) const {
  const std::string_view near =
      transcript_.text().substr(0, end - 1).substr(end - std::min(end, kLongestKey));
  const size_t start = near.size() < 2 ? kNowhere : near.rfind('"', near.size() - 2);
  return start == kNowhere ? std::string_view() : near.substr(start);
}

size_t Precedents::after_value(size_t at) const {
  const std::string_view text = transcript_.text().substr(0, at + kLongestValue);
  bool is_quoted = false;
  for (size_t depth = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      at += size_t{byte == '\\'};
    } else if (byte == '{' || byte == '[') {
      ++depth;
    } else if (byte == '}' || byte == ']' || byte == ',') {
      if (depth == 0) return at;
      depth -= size_t{byte != ','};
    }
  }
  return kNowhere;
}

Precedents::Hint Precedents::hint_between(size_t start, size_t stop) {
  Hint best;
  const auto offer = [&](size_t at, HintKind kind) {
    if (best.kind == HintKind::kNone || kind < best.kind) best = {at, kind};
  };
  for (auto end = std::ranges::upper_bound(key_ends_, start); end != key_ends_.end() && *end < stop; ++end) {
    const std::string_view before = transcript_.text().substr(0, *end);
    const size_t value = transcript_.after_spaces(*end);
    const size_t item = transcript_[value] == '[' ? transcript_.after_spaces(value + 1) : value;
    if (before.ends_with("\"properties\":")) return best;
    if (before.ends_with("\"default\":")) offer(value, HintKind::kDefault);
    if (before.ends_with("\"example\":")) offer(value, HintKind::kExample);
    if (before.ends_with("\"examples\":")) offer(item, HintKind::kExample);
    if (before.ends_with("\"enum\":")) offer(item, HintKind::kEnum);
  }
  const std::string_view schema = transcript_.text().substr(0, stop);
  if (const size_t words = schema.find("e.g.", start); words != kNowhere) {
    offer(schema.find_first_not_of(" ,:'`\\", words + 4), HintKind::kProse);
  }
  return best;
}

Precedents::Precedent Precedents::of_key(JsonCursor::Range key) {
  if (key.size == 0) return {};
  for (const auto& [start, precedent] : known_) {
    if (start == key.start) return precedent;
  }
  const std::string_view name = transcript_.text().substr(key.start, key.size);
  charge(key_ends().size() / 16);
  Precedent found;
  for (const size_t end : std::views::reverse(key_ends_)) {
    if (end > key.start || !transcript_.text().substr(0, end - 1).ends_with(name)) continue;
    const size_t value = transcript_.after_spaces(end);
    // In a schema, a property comes before a keyword of the same name.
    if (found.value == kNowhere || transcript_[value] == '{') found.value = value;
    if (!is_annotation(name) || end > transcript_.answer_start() || transcript_[value] == '{') break;
  }
  if (found.value != kNowhere) found.next = after_value(found.value);
  if (transcript_[found.value] == '{' && found.next - found.value < kLongestHintedSchema) {
    found.hint = hint_between(found.value, found.next);
  }
  return known_.emplace_back(key.start, found).second;
}

// An item's is the item before it. A first item's is the first of its array's.
Precedents::Precedent Precedents::of_value(size_t depth) {
  const std::vector<JsonCursor::Level>& levels = cursor_.levels();
  size_t outer = depth;
  while (outer > 0 && depth - outer < kMostArrays && !levels[outer].is_object) --outer;
  Precedent found = of_key(levels[outer].key);
  for (size_t each = outer + size_t{levels[outer].is_object}; each <= depth; ++each) {
    if (levels[each].commas > 0) {
      found = {levels[each].previous_value};
      continue;
    }
    if (transcript_[found.hint.at] == '[') found.hint.at = transcript_.after_spaces(found.hint.at + 1);
    if (transcript_[found.value] != '[') continue;
    found.value = transcript_.after_spaces(found.value + 1);
    found.next = after_value(found.value);
  }
  return found;
}

// Its `next` is the comma or the brace before the next key.
Precedents::Precedent Precedents::before_key() {
  const std::vector<JsonCursor::Level>& levels = cursor_.levels();
  if (levels.back().commas > 0) return of_key(levels.back().previous_key);
  const size_t object = levels.size() > 1 ? of_value(levels.size() - 2).value : kNowhere;
  return {object, object};
}

size_t Precedents::next_key() {
  const size_t before = before_key().next;
  const bool has_next = transcript_[before] == ',' || transcript_[before] == '{';
  return has_next ? transcript_.after_spaces(before + 1) : kNowhere;
}

Precedents::Listed Precedents::listed_key(const std::function<bool(std::string_view)>& fits) {
  const Precedent before = before_key();
  const size_t anchor = before.next != kNowhere ? before.next : before.value != kNowhere ? before.value : 0;
  const std::vector<size_t>& ends = key_ends();
  charge(ends.size() / 4);
  const auto first = static_cast<size_t>(std::ranges::upper_bound(ends, anchor) - ends.begin());
  const std::string_view word = cursor_.word();
  Listed annotation;
  for (size_t i = first; i < first + ends.size(); ++i) {
    const size_t end = ends[i < ends.size() ? i : i - ends.size()];
    const std::string_view key = key_before(end);
    if (key.size() <= word.size() || !key.starts_with(word)) continue;
    const bool is_doubtful = is_annotation(key) && end < transcript_.answer_start() &&
                             transcript_[transcript_.after_spaces(end)] == '"';
    if ((is_doubtful && annotation.key != kNowhere) || !fits(key.substr(word.size()))) continue;
    const Listed listed{end - 1 - key.size(), i < ends.size()};
    if (!is_doubtful) return listed;
    annotation = listed;
  }
  return annotation;
}

}  // namespace tokendex
