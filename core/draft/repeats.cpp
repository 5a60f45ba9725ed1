#include "draft/repeats.hpp"

#include <algorithm>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kLongestRepeat = 40;
constexpr size_t kMostRepeats = 24;

}  // namespace

const std::vector<Repeat>& Repeats::find() {
  follow();
  if (repeats_.empty() && transcript_.size() > 2) search();
  found_at_ = transcript_.size();
  return repeats_;
}

void Repeats::follow() {
  const std::string_view added = transcript_.text().substr(found_at_);
  std::erase_if(repeats_,
                [&](const Repeat& each) { return !transcript_.text().substr(each.end).starts_with(added); });
  for (Repeat& each : repeats_) {
    each.end += added.size();
    each.length += static_cast<uint32_t>(added.size());
  }
}

void Repeats::search() {
  const std::string_view text = transcript_.text();
  const size_t size = text.size();
  charge(size / 512);
  uint32_t longest = 0;
  const auto is_short = [&](const Repeat& each) { return 2 * each.length < longest; };
  transcript_.for_each_pair(transcript_[size - 2], transcript_[size - 1], [&](size_t end) {
    if (end == size) return;
    Repeat repeat{end, 2};
    const size_t most = std::min<size_t>(end, kLongestRepeat);
    while (repeat.length < most && text[end - repeat.length - 1] == text[size - repeat.length - 1]) {
      ++repeat.length;
    }
    longest = std::max(longest, repeat.length);
    if (!is_short(repeat)) repeats_.push_back(repeat);
  });
  std::erase_if(repeats_, is_short);
  // Of too many, the latest stay, and the latest of the longest.
  if (repeats_.size() <= kMostRepeats) return;
  const auto kept = repeats_.end() - kMostRepeats;
  auto first = kept;
  for (auto each = kept; each != repeats_.begin() && static_cast<size_t>(kept - first) < kMostRepeats;) {
    if ((--each)->length == longest) *--first = *each;
  }
  repeats_.erase(repeats_.begin(), first);
}

}  // namespace tokendex
