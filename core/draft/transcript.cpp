#include "draft/transcript.hpp"

#include <algorithm>

namespace tokendex {
namespace {

constexpr size_t kRecentTokens = 4096;
constexpr size_t kMostExcerpts = 8;
constexpr size_t kTokensBefore = 8;
constexpr size_t kTokensAfter = 24;

// The ends of the latest few places before `stop` at which the context's last two tokens stand, in order.
std::vector<size_t> older_places(WordSpan context, size_t stop) {
  std::vector<size_t> places;
  const TokenId first = context[context.size() - 2];
  const TokenId second = context.back();
  for (size_t end = stop; end >= 2 && places.size() < kMostExcerpts; --end) {
    if (context[end - 1] == second && context[end - 2] == first) places.push_back(end);
  }
  std::ranges::reverse(places);
  return places;
}

// Most tokens take two moves that overlap, where a call of memcpy would cost several times as much.
void copy_token(ByteSpan bytes, char* out) {
  const size_t size = bytes.size();
  if (size > 8) {
    std::memcpy(out, bytes.data(), size);
  } else if (size >= 4) {
    std::memcpy(out, bytes.data(), 4);
    std::memcpy(out + size - 4, bytes.data() + size - 4, 4);
  } else {
    for (const size_t at : {size_t{0}, size / 2, size - 1}) out[at] = static_cast<char>(bytes.data()[at]);
  }
}

}  // namespace

Transcript::Transcript(const TokenTrie& vocabulary, WordSpan context, size_t written) : text_(kCommonTexts) {
  const size_t recent = context.size() - std::min(context.size(), kRecentTokens);
  const size_t answer = std::max(recent, context.size() - std::min(context.size(), written));
  if (recent > 0) {
    for (const size_t end : older_places(context, recent)) {
      const size_t start = end - std::min(end, kTokensBefore);
      append(vocabulary, context.subspan(start, end + kTokensAfter - start));
      push(kSpecialMark);
    }
  }
  append(vocabulary, context.subspan(recent, answer - recent));
  answer_start_ = size();
  append(vocabulary, context.subspan(answer));
  guess_start_ = size();
}

void Transcript::append(const TokenTrie& vocabulary, WordSpan tokens) {
  constexpr size_t kRoom = 256;  // For a guess, mostly.
  size_t end = size();
  text_.resize(end + 5 * tokens.size() + kRoom);
  for (const TokenId token : tokens) {
    ByteSpan bytes = token < vocabulary.size() ? vocabulary.text(token) : ByteSpan();
    if (bytes.empty()) {
      bytes = {&kSpecialMark, 1};
      specials_.push_back(token);
    }
    if (end + bytes.size() > size()) text_.resize(2 * (end + bytes.size()));
    copy_token(bytes, &text_[end]);
    end += bytes.size();
  }
  text_.resize(end);
}

}  // namespace tokendex
