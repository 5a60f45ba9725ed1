// How a set of symbols is written in bytes: in UTF-8, or with the escapes of a JSON string.
// So  é  is the bytes C3 A9, and inside a JSON string also  \u00e9  or  \u00E9 .
#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_set.hpp"
#include "base/hash.hpp"
#include "base/work_limit.hpp"
#include "compile/charsets.hpp"
#include "program/program.hpp"

namespace tokendex {

// Which characters of a JSON string can be written with an escape.
enum class Escapes : uint8_t {
  kNeeded,  // Those that JSON requires one of.
  kUsual,   // Also those beyond ASCII, as `json.dumps` writes them, and in free text all.
};

// Its functions give kNever where the usable bytes spell nothing.
class Speller {
 public:
  using Ranges = SmallVector<ByteRange, 16>;

  // With `held`, a spelling's shortest way is always one of those characters, or an escape.
  Speller(Spellings& spellings, const ByteSet& usable, WorkLimit& limit, WordSpan held = {},
          Escapes escapes = Escapes::kUsual)
      : spellings_(spellings), usable_(usable), held_(held), escapes_(escapes), limit_(limit) {}

  SpellingId spell(const Bounds& symbols);
  // The ranges may come in any order, and may lead to kNever.
  SpellingId state(Ranges ranges);

 private:
  // Numbers from `base` on, written as `kDigits` digits of `bits` bits: 6 in UTF-8, and 4 in an escape.
  template <int kDigits>
  SpellingId digits(WordSpan numbers, uint32_t base, int bits, SpellingId exit);
  template <int kDigits>
  void add_utf8(Ranges& ranges, WordSpan characters, uint8_t lead, Symbol first, Symbol stop);
  SpellingId spell_within(const Bounds& symbols, WordSpan written);
  const Ranges& beyond_ascii(const Bounds& characters);
  template <int kDigits>
  SpellingId code_unit(const Bounds& characters, uint32_t base);
  SpellingId after_backslash(const Bounds& characters);

  Spellings& spellings_;
  ByteSet usable_;
  WordSpan held_;
  Escapes escapes_;
  WorkLimit& limit_;
  HashTable<SpellingId> states_;
  HashTable<SpellingId> whole_digits_;
  HashTable<SpellingId> backslashes_;
  HashTable<Ranges> leads_;
};

}  // namespace tokendex
