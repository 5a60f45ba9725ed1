#include "draft/guesser.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/work_limit.hpp"
#include "draft/encoder.hpp"

namespace tokendex {
namespace {

constexpr int kFewBytes = 16;     // So many are all options.
constexpr int kNarrowBytes = 70;  // As in a name or a number, and not in free text.
constexpr size_t kMentionBytes = 400;
constexpr size_t kDescribedBytes = 128;  // Of a key or a value, so much is described.
static_assert(kDescribedBytes <= kCommonTexts.size());
constexpr int kMostTries = 24;  // Of the transcript's keys or words, against the program.

// How many of the bounds the size reaches.
uint8_t size_class(size_t size, std::initializer_list<size_t> bounds) {
  return static_cast<uint8_t>(std::ranges::count_if(bounds, [&](size_t bound) { return size >= bound; }));
}
uint8_t length_class(size_t size) { return size_class(size, {1, 2, 3, 4, 5, 7, 10, 14, 20, 32}); }
uint8_t compared(size_t first, size_t second) { return first < second ? 1 : first == second ? 2 : 3; }

// `starts_value` tells the first letters of JSON's three words from others.
uint8_t kind_of(uint8_t byte, bool starts_value = false) {
  using enum ByteKind;
  static constexpr std::array kKinds = [] {
    std::array<ByteKind, 256> kinds{};
    for (size_t each = 1; each < kinds.size(); ++each) {
      const bool is_small = (each >= 'a' && each <= 'z') || each >= 0x80;
      kinds[each] = is_small ? kLower : each >= 'A' && each <= 'Z' ? kUpper : kPunctuation;
    }
    for (size_t each = '2'; each <= '9'; ++each) kinds[each] = kDigit;
    kinds['"'] = kQuote, kinds[','] = kComma, kinds['}'] = kinds[']'] = kCloser;
    kinds['{'] = kBrace, kinds['['] = kBracket, kinds[' '] = kinds['\t'] = kSpace;
    kinds['\n'] = kinds['\r'] = kLineEnd, kinds['0'] = kZero, kinds['1'] = kOne, kinds['.'] = kPoint;
    kinds['-'] = kinds['_'] = kHyphen, kinds[kEosMark] = kEos, kinds[kSpecialMark] = kSpecial;
    return kinds;
  }();
  if (starts_value && (byte == 't' || byte == 'f' || byte == 'n'))
    return static_cast<uint8_t>(byte == 't' ? kTrue : byte == 'f' ? kFalse : kNull);
  return static_cast<uint8_t>(kKinds[byte]);
}

bool is_in_name(uint8_t byte) { return is_letter(byte) || is_digit(byte) || byte == '_'; }

// `ByteSet::add_range` a word at a time, which matters for a string's ranges.
void add_wide_range(ByteSet& bytes, uint32_t first, uint32_t last) {
  for (uint32_t word = first / 32; word <= last / 32; ++word) {
    const uint32_t from = word == first / 32 ? UINT32_MAX << first % 32 : UINT32_MAX;
    bytes.words[word] |= from & (word == last / 32 ? UINT32_MAX >> (31 - last % 32) : UINT32_MAX);
  }
}

uint64_t least_completion(const Program& program, const Threads& threads) {
  uint64_t least = kFar;
  for (const Thread& thread : threads) least = std::min(least, completion_bytes(program, thread));
  return least;
}

}  // namespace

Guesser::Guesser(const DraftRequest& request)
    : request_(request),
      transcript_(request.vocabulary, request.context, request.written),
      cursor_(transcript_),
      repeats_(transcript_),
      precedents_(transcript_, cursor_) {
  options_.reserve(kFewBytes);
  if (request.matcher == nullptr) return;
  stepper_.emplace(request.matcher->index().program());
  threads_ = request.matcher->state()->stack.threads();
}

bool Guesser::push(uint8_t byte) {
  if (stepper_) {
    Threads after = moves_.empty() ? stepper_->advance(threads_, {&byte, 1}) : stepper_->read(moves_, byte);
    if (after.empty()) return false;
    threads_ = std::move(after);
    moves_.clear();
  }
  transcript_.push(byte);
  cursor_.catch_up();
  return true;
}

bool Guesser::push_special(TokenId token) {
  Threads after = stepper_ ? stepper_->take(stepper_->expand(threads_), token) : Threads();
  if (after.empty()) return false;
  threads_ = std::move(after);
  moves_.clear();
  transcript_.push(kSpecialMark);
  cursor_.catch_up();
  return true;
}

// Of several, the one that the context used last.
TokenId Guesser::token_of_mark(uint8_t mark) const {
  const WordSpan tokens = mark == kEosMark ? request_.matcher->index().eos() : WordSpan(specials_);
  const auto used = std::views::reverse(transcript_.specials());
  const auto found = std::ranges::find_first_of(used, tokens);
  return found != used.end() ? *found : tokens[0];
}

bool Guesser::fits(std::string_view text) {
  return !stepper_ || !stepper_->advance(threads_, bytes_in(text)).empty();
}

void Guesser::find_allowed() {
  allowed_ = {};
  may_space_ = false;
  specials_.clear();
  moves_ = stepper_ ? stepper_->expand(threads_) : Moves();
  // Where any token can be taken whole, the matcher alone can tell what fits.
  if (std::ranges::count(moves_, EdgeKind::kTokens, &Move::kind) > 0) stepper_.reset();
  if (!stepper_) {
    add_wide_range(allowed_, 1, kEosMark - 1);
    may_space_ = cursor_.skips_spaces();
    return;
  }
  const Program& program = request_.matcher->index().program();
  for (const Move& move : moves_) {
    if (move.kind != EdgeKind::kRead) {
      specials_.push_back(move.label);
      continue;
    }
    program.spellings.for_each_range(move.label, [&](const ByteRange& range) {
      if (range.first < kEosMark)
        add_wide_range(allowed_, range.first, std::min<int>(range.last, kEosMark - 1));
    });
  }
  clear_bit(allowed_.words, 0);  // It stands for all other bytes.
  if (!specials_.empty()) allowed_.add(kSpecialMark);
  if (std::ranges::any_of(threads_, [&](const Thread& each) { return accepts(program, each); }))
    allowed_.add(kEosMark);
  if (!cursor_.skips_spaces()) return;
  ByteSet symbols = allowed_;
  for (const uint8_t space : bytes_in(" \n\t\r")) clear_bit(symbols.words, space);
  may_space_ = symbols != allowed_ && symbols != ByteSet();
  if (may_space_) allowed_ = symbols;
}

void Guesser::look() {
  charge(8);
  find_allowed();
  options_.clear();
  const int breadth = allowed_.size();
  if (breadth <= kFewBytes) {
    for_each_bit(allowed_.words, [&](uint32_t byte) { options_.push_back({static_cast<uint8_t>(byte)}); });
  }
  if (breadth <= 1) return;
  situation_ = {};
  situation_.features[Situation::kBreadth] =
      stepper_ ? size_class(static_cast<size_t>(breadth), {3, 4, 7, 12, kFewBytes + 1, 30, kNarrowBytes + 1})
               : 8;
  describe_place();
  add_usual_options();
  add_repeats();
  if (cursor_.place() == JsonPlace::kKey) {
    add_keys();
  } else {
    if (cursor_.place() != JsonPlace::kText) {
      add_precedent();
      compare_with_earlier();
    }
    if (breadth <= kNarrowBytes) add_mention();
  }
  describe_options();
  if (options_.size() < static_cast<size_t>(breadth)) options_.emplace_back();
}

Option* Guesser::option_for(uint8_t byte) {
  if (!allowed_.contains(byte)) return nullptr;
  const auto known = std::ranges::find(options_, byte, &Option::byte);
  return known != options_.end() ? &*known : &options_.emplace_back(Option{byte});
}

Option* Guesser::option_at(size_t place) {
  if (place < transcript_.size() && cursor_.skips_spaces()) place = transcript_.after_spaces(place);
  return place < transcript_.size() ? option_for(transcript_[place]) : nullptr;
}

// The option that goes on with the text at `start`, if that begins with the word.
Option* Guesser::option_along(size_t start, std::string_view word) {
  const bool agrees = start < transcript_.size() && transcript_.text().substr(start).starts_with(word);
  return agrees ? option_at(start + word.size()) : nullptr;
}

void Guesser::describe_place() {
  auto& features = situation_.features;
  const bool is_json = cursor_.place() != JsonPlace::kText;
  const std::string_view word = cursor_.word();
  const uint8_t last = transcript_[transcript_.size() - 1];
  features[Situation::kPlace] = static_cast<uint8_t>(2 * static_cast<int>(cursor_.place()) +
                                                     int{is_json && cursor_.levels().back().is_object});
  const bool is_first = transcript_.size() == transcript_.guess_start();
  features[Situation::kPosition] = !is_first ? 0 : transcript_.size() > transcript_.answer_start() ? 1 : 2;
  features[Situation::kLastByte] = kind_of(last);
  const size_t first = word.starts_with('"') ? 1 : 0;
  features[Situation::kFirstByte] = first < word.size() ? kind_of(bytes_in(word)[first]) : 0;
  features[Situation::kWordSize] = length_class(word.size());
  const std::string_view recent = transcript_.text().substr(transcript_.size() - kDescribedBytes);
  const auto is_alike = [&](char byte) { return is_digit(last) ? is_digit(byte) : is_letter(byte); };
  features[Situation::kRunSize] =
      length_class(std::find_if_not(recent.rbegin(), recent.rend(), is_alike) - recent.rbegin());
  size_t separators = 0;
  for (const uint8_t byte : bytes_in(word.substr(first, kDescribedBytes))) {
    if (is_letter(byte) || is_digit(byte)) continue;
    features[Situation::kLastSeparator] = kind_of(byte);
    ++separators;
  }
  features[Situation::kSeparators] = size_class(separators, {1, 2, 3, 5, 8});
  if (is_json) features[Situation::kCommas] = size_class(cursor_.levels().back().commas, {1, 2, 3, 5, 9});
}

void Guesser::add_usual_options() {
  const bool is_quoted = cursor_.place() == JsonPlace::kKey || cursor_.place() == JsonPlace::kString;
  const bool is_narrow = allowed_.size() <= kNarrowBytes;
  for (const uint8_t byte : bytes_in(is_quoted ? "\"" : cursor_.skips_spaces() ? "\",}]{[t" : "")) {
    option_for(byte);
  }
  for (const uint8_t byte : bytes_in(is_narrow ? "01" : "")) option_for(byte);
  option_for(kEosMark);
  option_for(kSpecialMark);
}

void Guesser::add_repeats() {
  const std::vector<Repeat>& repeats = repeats_.find();
  const Repeat* longest = nullptr;
  uint32_t longest_allowed = 0;
  for (const Repeat& repeat : repeats) {
    if (longest == nullptr || repeat.length >= longest->length) longest = &repeat;
    Option* option = option_at(repeat.end);
    if (option == nullptr) continue;
    const bool is_given = repeat.end > kCommonTexts.size();
    const bool is_own = repeat.end > transcript_.answer_start();
    uint8_t& length = option->features[is_own     ? Option::kAnswerRepeat
                                       : is_given ? Option::kPromptRepeat
                                                  : Option::kCommonRepeat];
    length = std::max(length, length_class(repeat.length));
    longest_allowed = std::max(longest_allowed, repeat.length);
  }
  if (longest == nullptr) return;

  size_t total = 0;
  Option* latest = nullptr;
  for (const Repeat& repeat : repeats) {
    Option* option = repeat.length == longest_allowed ? option_at(repeat.end) : nullptr;
    if (option == nullptr) continue;
    latest = option;
    ++option->features[Option::kShare];
    ++total;
  }
  if (latest != nullptr) latest->features[Option::kIsLatest] = 1;
  for (Option& option : options_) {
    uint8_t& share = option.features[Option::kShare];
    if (share > 0) share = share < total ? size_class(size_t{2} * share, {0, total}) : total == 1 ? 3 : 4;
  }

  auto& features = situation_.features;
  const size_t word = cursor_.word().size();
  features[Situation::kLongestRepeat] = length_class(longest->length);
  features[Situation::kRepeatCover] =
      size_class(longest->length + 1, {0, word, word + 1, word + 2, word + 6});
  features[Situation::kAfterRepeat] = kind_of(transcript_[longest->end]);
  features[Situation::kSecondAfter] = kind_of(transcript_[longest->end + 1]);
}

void Guesser::add_keys() {
  const std::string_view word = cursor_.word();
  const size_t next = precedents_.next_key();
  if (next != kNowhere)
    situation_.features[Situation::kPrecedent] = next > transcript_.answer_start() ? 1 : 2;
  if (Option* option = option_along(next, word)) option->features[Option::kAsPrecedent] = 1;

  int tries = 0;
  const Precedents::Listed listed = precedents_.listed_key([&](std::string_view rest) {
    return allowed_.contains(bytes_in(rest)[0]) && ++tries <= kMostTries && fits(rest);
  });
  if (Option* option = option_along(listed.key, word))
    option->features[Option::kAsListedKey] = listed.is_later ? 2 : 1;

  const JsonCursor::Range previous = cursor_.levels().back().previous_key;
  const bool is_alike = previous.size > 0 && transcript_.text().substr(previous.start).starts_with(word);
  for (uint32_t byte = is_alike ? transcript_[previous.start + word.size()] : 0; byte < kEosMark; ++byte) {
    if (Option* option = option_for(static_cast<uint8_t>(byte))) {
      option->features[Option::kIsNextInOrder] = 1;
      break;
    }
  }
}

void Guesser::add_precedent() {
  const auto [value, next, hint] = precedents_.of_value();
  if (value == kNowhere) return;
  auto& features = situation_.features;
  const size_t own = cursor_.levels().back().value;
  const bool is_schema = transcript_[value] == '{' && transcript_[own] != '{';
  features[Situation::kPrecedent] = value > transcript_.answer_start() ? 1 : is_schema ? 3 : 2;

  const std::string_view word = cursor_.word();
  const bool may_end = cursor_.place() == JsonPlace::kScalar || cursor_.place() == JsonPlace::kAfterValue;
  if (Option* option = may_end ? option_at(next) : nullptr) option->features[Option::kAsPrecedent] = 1;
  if (cursor_.place() == JsonPlace::kAfterValue) return;
  if (Option* option = option_along(value, word)) option->features[Option::kAsPrecedent] = 1;
  // Prose does not quote its examples.
  const bool lacks_quote = word.starts_with('"') && transcript_[hint.at] != '"';
  if (Option* option = option_along(hint.at, word.substr(size_t{lacks_quote})))
    option->features[Option::kAsHint] = static_cast<uint8_t>(hint.kind);

  if (features[Situation::kPrecedent] != 2) return;
  if (std::exchange(analogy_of_, value) != value) analogy_ = find_analogy(transcript_, value);
  features[Situation::kExample] = static_cast<uint8_t>(analogy_.example);
  if (Option* option = option_along(analogy_.at, word.substr(size_t{word.starts_with('"')})))
    option->features[Option::kAsAnalogy] = analogy_.likeness;
}

// With no example of the value, the one before it is the nearest thing.
void Guesser::compare_with_earlier() {
  auto& features = situation_.features;
  const JsonCursor::Level& level = cursor_.levels().back();
  const auto text_at = [&](size_t at) {
    if (at >= transcript_.size()) return std::string_view();
    const std::string_view text = transcript_.text().substr(at, kDescribedBytes);
    return text.substr(0, text[0] == '"' ? text.find('"', 1) : text.find_first_of(",}] \n"));
  };
  if (const size_t expected = level.key.size > 0 ? precedents_.next_key() : kNowhere; expected != kNowhere) {
    features[Situation::kKeptOrder] = text_at(expected) == text_at(level.key.start) ? 2 : 1;
  }
  const std::string_view previous = text_at(level.previous_value);
  if (const Precedents::Precedent before = precedents_.of_key(level.previous_key); before.value != kNowhere) {
    const bool has_hint = before.hint.at != kNowhere;
    const bool is_kept = previous == text_at(has_hint ? before.hint.at : before.value);
    features[Situation::kKeptValue] = static_cast<uint8_t>(1 + int{is_kept} + 2 * int{has_hint});
  }

  const std::string_view word = cursor_.word().substr(0, kDescribedBytes);
  const bool has_example = features[Situation::kPrecedent] == 1 || features[Situation::kPrecedent] == 2;
  const std::string_view earlier = has_example ? text_at(precedents_.of_value().value) : previous;
  if (word.empty() || earlier.empty() || (word[0] == '"') != (earlier[0] == '"')) return;
  const char separator = word[0] == '"' ? ' ' : '.';
  features[Situation::kSpaces] =
      compared(std::ranges::count(word, separator), std::ranges::count(earlier, separator));
  features[Situation::kSizeToPrecedent] = compared(word.size(), earlier.size());
}

// The prompt's last word that fits here, in either case, and that the answer has not used.
void Guesser::add_mention() {
  const size_t end_of_prompt = transcript_.answer_start();
  const std::string_view answer = transcript_.text().substr(end_of_prompt);
  const uint8_t last = answer.empty() ? 0 : transcript_[transcript_.size() - 1];
  const size_t begun = is_in_name(last) ? 1 : 0;  // After two bytes, repeats find it.
  const bool is_further = begun == 1 && answer.size() > 1 && is_in_name(transcript_[transcript_.size() - 2]);
  if (is_further || cursor_.place() == JsonPlace::kAfterValue) return;
  const std::string_view recent = answer.substr(answer.size() - std::min(answer.size(), kMentionBytes));
  const size_t first = end_of_prompt - std::min(end_of_prompt - kCommonTexts.size(), kMentionBytes);
  int tries = 0;
  for (size_t start = end_of_prompt; start > first && tries < kMostTries; --start) {
    const size_t end = start;
    while (start > first && is_in_name(transcript_[start - 1])) --start;
    if (end > start + begun && (begun == 0 || (transcript_[start] | 0x20) == (last | 0x20))) {
      uint8_t byte = transcript_[start + begun];
      if (!allowed_.contains(byte) && (is_upper(byte) || is_lower(byte))) byte ^= 0x20;
      const std::string_view name = transcript_.text().substr(start, end - start);
      // A quoted one is mostly in a list of all the choices.
      if (allowed_.contains(byte) && (name.size() > 2 || is_digit(byte)) && transcript_[start - 1] != '"') {
        ++tries;
        const std::string rest = static_cast<char>(byte) + std::string(name.substr(begun + 1));
        if (fits(rest) && recent.find(name) == kNowhere) {
          const bool is_in_json = transcript_.text().substr(0, end_of_prompt).find('}', end) != kNowhere;
          option_for(byte)->features[Option::kAsMentioned] = is_in_json ? 1 : 2;
          return;
        }
      }
    }
    if (start == first) return;
  }
}

void Guesser::describe_options() {
  const JsonPlace place = cursor_.place();
  const bool starts_value =
      place == JsonPlace::kAfterColon || place == JsonPlace::kBeforeFirst || place == JsonPlace::kBeforeNext;
  const TokenTrie& vocabulary = request_.vocabulary;
  const bool follows_token = situation_.features[Situation::kPosition] == 1;
  const TokenId last = follows_token ? request_.context.back() : kNever;
  const TrieIndex node = last < vocabulary.size() ? Encoder(vocabulary).node_of(vocabulary.text(last)) : 0;
  if (node != Trie::kRoot)
    situation_.features[Situation::kLastToken] = length_class(vocabulary.text(last).size());
  // Only a key that is due, or a choice of few, says much by its completion.
  const bool is_weighed = stepper_ && allowed_.size() <= kFewBytes && place <= JsonPlace::kString;
  const Program* program = is_weighed ? &request_.matcher->index().program() : nullptr;
  const uint64_t due = is_weighed ? least_completion(*program, threads_) : 0;
  for (Option& option : options_) {
    option.features[Option::kKind] = kind_of(option.byte, starts_value);
    if (is_weighed && option.byte < kEosMark && !is_digit(option.byte)) {
      const uint64_t after = least_completion(*program, stepper_->read(moves_, option.byte));
      option.features[Option::kCompletion] = size_class(after, {0, due, due + 4, due + 12});
    }
    if (node == Trie::kRoot) continue;
    const std::string spacing = cursor_.spacing_before(option.byte).text;
    const TrieIndex joined =
        vocabulary.trie().child(node, spacing.empty() ? option.byte : bytes_in(spacing)[0]);
    option.features[Option::kJoins] = joined == Trie::kRoot                      ? 1
                                      : vocabulary.trie().tokens(joined).empty() ? 2
                                                                                 : 3;
  }
}

}  // namespace tokendex
