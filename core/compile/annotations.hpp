// A schema's JSON text without its annotations or spaces, in one pass. That text keys its index, so every
// hit needs it. tokendex/frontends/schema/annotations.py does the same for any Python value, and the texts
// are equal.
// For  {"title": "A", "properties": {"title": {}}}  it is  {"properties":{"title":{}}} .
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokendex {

// What a keyword's argument is. The first two are annotations, a text only if it is a string.
enum class Holds : uint8_t { kText, kValue, kSchema, kMap, kComponents, kData };
using Keywords = std::map<std::string, Holds, std::less<>>;

struct BareSchema {
  std::string text;
  std::vector<std::string> decimals;  // The numerals with a point or an exponent, which stay as written.
};

// The text is UTF-8. Nothing unless it is strict JSON, with no repeated key, lone surrogate, vast integer or
// deep nesting.
std::optional<BareSchema> without_annotations(std::string_view text, const Keywords& keywords);

}  // namespace tokendex
