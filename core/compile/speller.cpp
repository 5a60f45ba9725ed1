#include "compile/speller.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>
#include <utility>

namespace tokendex {
namespace {

constexpr std::array<Symbol, 4> kCharacters{0, 0xD800, 0xE000, kQuoted};
constexpr std::array<Symbol, 4> kBeyondAscii{0x80, 0xD800, 0xE000, kQuoted};
constexpr std::array<Symbol, 6> kMustEscape{0, 0x20, '"', '"' + 1, '\\', '\\' + 1};
constexpr std::array<Symbol, 6> kPlainAscii{0x20, '"', '"' + 1, '\\', '\\' + 1, 0x80};
constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapedCharacters = "\"\\/\b\f\n\r\t";

constexpr uint32_t kGreatestRadix = 64;
constexpr uint32_t kHighHalf = 0xD800;
constexpr uint32_t kLowHalf = 0xDC00;

// The first character that has this high half.
Symbol paired(uint32_t high) { return 0x10000 + ((high - kHighHalf) << 10); }

Bounds within(WordSpan bounds, Symbol first, Symbol stop) {
  return intersect(bounds, std::array{first, stop});
}

ByteRange one_byte(uint32_t byte, SpellingId next) {
  return {static_cast<uint8_t>(byte), static_cast<uint8_t>(byte), 0, next};
}

void add_ascii(Speller::Ranges& ranges, const Bounds& characters) {
  for (size_t i = 0; i < characters.size(); i += 2) {
    ranges.push_back(
        {static_cast<uint8_t>(characters[i]), static_cast<uint8_t>(characters[i + 1] - 1), 0, kSpelt});
  }
}

ByteRange bytes_from(uint32_t zero, uint32_t first, uint32_t stop, SpellingId next) {
  return {static_cast<uint8_t>(zero + first), static_cast<uint8_t>(zero + stop - 1), 0, next};
}

// Those from `first` to before `stop`.
void add_digits(Speller::Ranges& ranges, uint32_t first, uint32_t stop, int bits, SpellingId next) {
  if (bits == 6) {
    ranges.push_back(bytes_from(0x80, first, stop, next));
    return;
  }
  if (first < 10) ranges.push_back(bytes_from('0', first, std::min(stop, 10U), next));
  if (stop <= 10) return;
  for (const uint32_t ten : {uint32_t{'A'}, uint32_t{'a'}})
    ranges.push_back(bytes_from(ten - 10, std::max(first, 10U), stop, next));
}

// How many blocks of this size, from `first` on, lie before the next bound. At least one.
uint32_t blocks_alike(WordSpan bounds, uint32_t first, uint32_t size) {
  const auto above = std::ranges::upper_bound(bounds, first);
  return above == bounds.end() ? kGreatestRadix : std::max((*above - first) / size, 1U);
}

}  // namespace

SpellingId Speller::state(Ranges ranges) {
  limit_.spend(2 + ranges.size() / 4);
  ranges.erase_if([](const ByteRange& range) { return range.next == kNever; });
  if (!std::ranges::is_sorted(ranges, {}, &ByteRange::first)) {
    std::ranges::sort(ranges, {},
                      [](const ByteRange& each) { return std::tuple(each.first, each.last, each.next); });
  }
  Ranges kept;
  for (const ByteRange& range : ranges) {
    uint32_t first = kept.empty() ? range.first : std::max<uint32_t>(range.first, kept.back().last + 1);
    for (uint32_t stop = first; first <= range.last; first = ++stop) {
      while (stop <= range.last && usable_.contains(static_cast<uint8_t>(stop))) ++stop;
      if (stop == first) continue;
      if (!kept.empty() && kept.back().last + 1U == first && kept.back().next == range.next) {
        kept.back().last = static_cast<uint8_t>(stop - 1);
      } else {
        kept.push_back(bytes_from(0, first, stop, range.next));
      }
    }
  }
  if (kept.empty()) return kNever;
  if (kept.size() == 1 && kept[0].first == kept[0].last && kept[0].next == kSpelt) {
    return spelling_of_byte(kept[0].first);
  }
  Hash key;
  for (const ByteRange& range : kept) key = key.with(range.first << 8 | range.last, range.next);
  const auto [id, is_new] = states_.insert(key, spellings_.end());
  if (is_new) spellings_.add(kept);
  return *id;
}

template <int kDigits>
SpellingId Speller::digits(WordSpan numbers, uint32_t base, int bits, SpellingId exit) {
  const uint32_t size = 1U << (bits * kDigits);
  const auto above = std::ranges::upper_bound(numbers, base);
  const bool is_uniform = above == numbers.end() || *above >= base + size;
  if (exit == kNever || (is_uniform && (above - numbers.begin()) % 2 == 0)) return kNever;
  if constexpr (kDigits == 0) {
    return exit;
  } else {
    const Hash key = hash_of(kDigits << 8 | bits, exit);
    if (const SpellingId* known = is_uniform ? whole_digits_.find(key) : nullptr) return *known;
    Ranges ranges;
    for (uint32_t digit = 0, stop = 0; digit < 1U << bits; digit = stop) {
      const uint32_t first = base + digit * (size >> bits);
      stop = std::min(digit + blocks_alike(numbers, first, size >> bits), 1U << bits);
      add_digits(ranges, digit, stop, bits, digits<kDigits - 1>(numbers, first, bits, exit));
    }
    const SpellingId made = state(std::move(ranges));
    if (is_uniform) whole_digits_.insert(key, made);
    return made;
  }
}

template <int kDigits>
void Speller::add_utf8(Ranges& ranges, WordSpan characters, uint8_t lead, Symbol first, Symbol stop) {
  const Bounds numbers = within(characters, first, stop);
  constexpr uint32_t kSize = 1U << (6 * kDigits);
  for (uint32_t high = 0, end = 0; !numbers.empty() && high * kSize < numbers[numbers.size() - 1];
       high = end) {
    end = high + blocks_alike(numbers, high * kSize, kSize);
    ranges.push_back(bytes_from(lead, high, end, digits<kDigits>(numbers, high * kSize, 6, kSpelt)));
  }
}

const Speller::Ranges& Speller::beyond_ascii(const Bounds& characters) {
  const Hash key = Hash{}.with_all(characters);
  if (const Ranges* known = leads_.find(key)) return *known;
  Ranges ranges;
  add_utf8<1>(ranges, characters, 0xC0, 0x80, 0x800);
  add_utf8<2>(ranges, characters, 0xE0, 0x800, 0x10000);
  add_utf8<3>(ranges, characters, 0xF0, 0x10000, kQuoted);
  ranges.erase_if([](const ByteRange& range) { return range.next == kNever; });
  return *leads_.insert(key, std::move(ranges)).first;
}

// The last digits of a `\u` escape whose first ones make `base`, with the low half after a high one.
template <int kDigits>
SpellingId Speller::code_unit(const Bounds& characters, uint32_t base) {
  const uint32_t stop = base + (1U << (4 * kDigits));
  if (stop <= kHighHalf || base >= kLowHalf) return digits<kDigits>(characters, base, 4, kSpelt);
  if (base >= kHighHalf && stop <= kLowHalf) {
    const Symbol first = paired(base);
    Bounds halves = within(characters, first, paired(stop));
    if (halves.empty()) return kNever;
    if (kDigits == 0 || halves == Bounds{first, paired(stop)}) {
      for (Symbol& bound : halves) bound = kLowHalf + std::min(bound - first, kLowHalf - kHighHalf);
      const SpellingId low = state({one_byte('\\', state({one_byte('u', digits<4>(halves, 0, 4, kSpelt))}))});
      return digits<kDigits>(std::array{base, stop}, base, 4, low);
    }
  }
  Ranges ranges;
  if constexpr (kDigits > 0) {
    for (uint32_t digit = 0; digit < 16; ++digit) {
      add_digits(ranges, digit, digit + 1, 4,
                 code_unit<kDigits - 1>(characters, base + digit * (stop - base) / 16));
    }
  }
  return state(std::move(ranges));
}

SpellingId Speller::after_backslash(const Bounds& characters) {
  const Hash key = Hash{}.with_all(characters);
  if (const SpellingId* known = backslashes_.find(key)) return *known;
  Ranges letters{one_byte('u', code_unit<4>(characters, 0))};
  for (size_t i = 0; i < kEscapeLetters.size(); ++i) {
    if (contains(characters, kEscapedCharacters[i])) letters.push_back(one_byte(kEscapeLetters[i], kSpelt));
  }
  return *backslashes_.insert(key, state(std::move(letters))).first;
}

// Held characters are many scattered ranges, so a set that has a byte to fall back on keeps the others too.
// No token will ever begin one of them.
SpellingId Speller::spell(const Bounds& symbols) {
  if (symbols.size() == 2 && symbols[1] == symbols[0] + 1) {  // Most are the letters of keys.
    const Symbol code = symbols[0] % kQuoted;
    const auto byte = static_cast<uint8_t>(code);
    if (contains(kPlainAscii, code)) return usable_.contains(byte) ? spelling_of_byte(byte) : kNever;
  }
  const SpellingId whole = spell_within(symbols, kBeyondAscii);
  if (held_.empty() || whole == kNever || spellings_.shortest(whole) == 1) return whole;
  limit_.spend(held_.size() / 16);
  return spell_within(symbols, intersect(held_, kBeyondAscii));
}

// Inside a JSON string, plain ASCII has an escape only in free text. So most keys have one spelling.
SpellingId Speller::spell_within(const Bounds& symbols, WordSpan written) {
  limit_.spend(4 + symbols.size() / 4);
  Bounds quoted = within(symbols, kQuoted, 2 * kQuoted);
  for (Symbol& bound : quoted) bound -= kQuoted;
  Ranges ranges;
  add_ascii(ranges, within(symbols, 0, 0x80));
  add_ascii(ranges, intersect(quoted, kPlainAscii));
  const Bounds beyond = intersect(quoted, kBeyondAscii);
  for (const Bounds& wide : {intersect(symbols, written), intersect(beyond, written)}) {
    if (wide.empty()) continue;
    const Ranges& leads = beyond_ascii(wide);
    ranges.append(leads.begin(), leads.end());
  }
  if (escapes_ == Escapes::kNeeded || !std::ranges::equal(quoted, kCharacters)) {
    quoted = intersect(quoted, kMustEscape);
    if (escapes_ == Escapes::kUsual) quoted.append(beyond.begin(), beyond.end());
  }
  if (!quoted.empty()) ranges.push_back(one_byte('\\', after_backslash(quoted)));
  return state(std::move(ranges));
}

}  // namespace tokendex
