#include "compile/annotations.hpp"

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

namespace tokendex {
namespace {

constexpr int kMostDepth = 100;
constexpr size_t kMostDigits = 100;
constexpr std::string_view kShortEscapes = "\"\\bfnrt";
constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";

// As Python's `json` writes it, with `ensure_ascii=False`.
void append_character(std::string& text, uint32_t code) {
  constexpr std::string_view kHex = "0123456789abcdef";
  const size_t escape = code < 0x80 ? kEscaped.find(static_cast<char>(code)) : std::string_view::npos;
  if (escape != std::string_view::npos) {
    text += {'\\', kShortEscapes[escape]};
  } else if (code < 0x20) {
    text += {'\\', 'u', '0', '0', kHex[code >> 4], kHex[code & 15]};
  } else if (code < 0x80) {
    text += static_cast<char>(code);
  } else {
    int more = 1 + int{code >= 0x800} + int{code >= 0x10000};
    text += static_cast<char>(0xFF80U >> more | code >> (6 * more));
    while (more-- > 0) text += static_cast<char>(0x80 | (code >> (6 * more) & 0x3F));
  }
}

// Each `copy_` function moves past one thing, and gives false where the text is not that.
// NOLINTBEGIN(misc-no-recursion): kMostDepth bounds it.
class Copier {
 public:
  Copier(std::string_view text, const Keywords& keywords) : rest_(text), keywords_(keywords) {
    out_.reserve(text.size());
  }

  std::optional<BareSchema> copy_all() {
    if (!copy_value(Holds::kSchema, 0) || next() != '\0' || !rest_.empty()) return std::nullopt;
    return BareSchema{std::move(out_), std::move(decimals_)};
  }

 private:
  // The next byte that is no space, or 0 at the end.
  char next() {
    for (; !rest_.empty(); rest_.remove_prefix(1)) {
      const char byte = rest_[0];
      if (byte != ' ' && byte != '\n' && byte != '\t' && byte != '\r') return byte;
    }
    return '\0';
  }

  bool skip(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool copy_word(std::string_view word) {
    if (!skip(word)) return false;
    out_ += word;
    return true;
  }

  bool copy_mark(char mark) {
    if (next() != mark) return false;
    rest_.remove_prefix(1);
    out_ += mark;
    return true;
  }

  bool copy_value(Holds holds, int depth) {
    if (depth > kMostDepth) return false;
    if (copy_mark('{')) return copy_mark('}') || copy_members(holds, depth + 1);
    if (copy_mark('[')) return copy_mark(']') || copy_items(holds, depth + 1);
    if (next() == '"') return copy_string();
    return copy_word("true") || copy_word("false") || copy_word("null") || copy_number();
  }

  bool copy_items(Holds holds, int depth) {
    while (copy_value(holds == Holds::kSchema ? holds : Holds::kData, depth)) {
      if (!copy_mark(',')) return copy_mark(']');
    }
    return false;
  }

  [[nodiscard]] Holds held_by(std::string_view key, Holds outer) const {
    if (outer == Holds::kMap) return Holds::kSchema;
    if (outer == Holds::kComponents && key == "schemas") return Holds::kMap;
    const auto found = outer == Holds::kSchema ? keywords_.find(key) : keywords_.end();
    return found != keywords_.end() ? found->second : Holds::kData;
  }

  bool copy_members(Holds outer, int depth) {
    const size_t first = out_.size();
    const size_t outer_keys = keys_.size();
    for (bool has_more = true; has_more; has_more = next() == ',' && skip(",")) {
      const size_t start = out_.size();
      const size_t decimals = decimals_.size();
      if (start > first) out_ += ',';
      const size_t key = out_.size() + 1;
      if (!copy_string()) return false;
      const std::string_view name = std::string_view(out_).substr(key, out_.size() - 1 - key);
      const Holds holds = held_by(name, outer);
      keys_.push_back(std::hash<std::string_view>()(name));
      if (!copy_mark(':')) return false;
      const bool is_annotation = holds == Holds::kValue || (holds == Holds::kText && next() == '"');
      if (!copy_value(holds, depth)) return false;
      if (is_annotation) {
        out_.resize(start);
        decimals_.resize(decimals);
      }
    }
    const std::span keys = std::span(keys_).subspan(outer_keys);
    std::ranges::sort(keys);
    const bool may_repeat = std::ranges::adjacent_find(keys) != keys.end();
    keys_.resize(outer_keys);
    return !may_repeat && copy_mark('}');
  }

  bool copy_string() {
    const auto is_special = [](uint8_t byte) { return byte == '"' || byte == '\\' || byte < 0x20; };
    if (!copy_mark('"')) return false;
    while (true) {
      const auto plain = static_cast<size_t>(std::ranges::find_if(rest_, is_special) - rest_.begin());
      out_ += rest_.substr(0, plain);
      rest_.remove_prefix(plain);
      if (!skip("\\")) return copy_word("\"");
      const std::optional code = read_escape();
      if (!code) return false;
      append_character(out_, *code);
    }
  }

  std::optional<uint32_t> read_escape() {
    if (skip("/")) return '/';
    for (size_t i = 0; i < kEscaped.size(); ++i) {
      if (skip(kShortEscapes.substr(i, 1))) return static_cast<uint8_t>(kEscaped[i]);
    }
    const std::optional high = read_code_unit("u");
    if (!high || *high < 0xD800 || *high > 0xDFFF) return high;
    const std::optional low = read_code_unit("\\u");
    if (*high > 0xDBFF || !low || *low < 0xDC00 || *low > 0xDFFF) return std::nullopt;
    return 0x10000 + ((*high - 0xD800) << 10) + (*low - 0xDC00);
  }

  std::optional<uint32_t> read_code_unit(std::string_view prefix) {
    if (!skip(prefix) || rest_.size() < 4) return std::nullopt;
    uint32_t unit = 0;
    const char* first = rest_.data();
    if (std::from_chars(first, first + 4, unit, 16).ptr != first + 4) return std::nullopt;
    rest_.remove_prefix(4);
    return unit;
  }

  bool copy_digits() {
    const size_t count = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
    return count > 0 && count <= kMostDigits && copy_word(rest_.substr(0, count));
  }

  bool copy_number() {
    const size_t start = out_.size();
    copy_word("-");
    if (!copy_word("0") && !copy_digits()) return false;
    const size_t whole = out_.size();
    if (copy_word(".") && !copy_digits()) return false;
    if (copy_word("e") || copy_word("E")) {
      if (!copy_word("+")) copy_word("-");
      if (!copy_digits()) return false;
    }
    if (out_.size() > whole) decimals_.push_back(out_.substr(start));
    return std::string_view(out_).substr(start) != "-0";
  }

  std::string_view rest_;
  const Keywords& keywords_;
  std::string out_;
  std::vector<std::string> decimals_;
  std::vector<size_t> keys_;  // The hashes of those of the open objects.
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<BareSchema> without_annotations(std::string_view text, const Keywords& keywords) {
  return Copier(text, keywords).copy_all();
}

}  // namespace tokendex
