// The text that a draft is guessed from: the end of the context, and then the guess so far.
//
// Of a long context it holds the last few thousand tokens and, before them, what stands around the older
// places at which the last two tokens occur. So all but one quick scan costs the same at any length.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "vocabulary/token_trie.hpp"

namespace tokendex {

inline constexpr size_t kNowhere = std::string_view::npos;
// UTF-8 has neither byte, so they can stand for tokens that are no text.
inline constexpr uint8_t kEosMark = 0xFE;
inline constexpr uint8_t kSpecialMark = 0xFF;

// Every transcript begins with these. They are the usual ways to go on with a number, a date or an address.
inline constexpr std::string_view kCommonTexts =
    "\"1234567890\" \"abcdef\" 0123456789abcdef \"1.0.0\" 100 0.0 \"2024-01-01\" \"2024-01-01T12:00:00Z\" "
    "\"2024-01-01T00:00:00.000Z\" \"123e4567-e89b-12d3-a456-426614174000\" \"192.168.1.1\" "
    "\"http://www.example.com\" \"user@example.com\" \"https://example.com/\" \"/path/to/file\" "
    "\"application/json\" \"This is a \xFF";

inline bool is_space(uint8_t byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }
inline bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }
inline bool is_upper(uint8_t byte) { return byte >= 'A' && byte <= 'Z'; }
inline bool is_lower(uint8_t byte) { return byte >= 'a' && byte <= 'z'; }
inline bool is_letter(uint8_t byte) {
  return is_lower(byte) || is_upper(byte) || (byte >= 0x80 && byte < kEosMark);
}
inline ByteSpan bytes_in(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

class Transcript {
 public:
  // The last `written` tokens of the context are the answer's. An id outside the vocabulary is no text.
  Transcript(const TokenTrie& vocabulary, WordSpan context, size_t written);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] size_t size() const { return text_.size(); }
  [[nodiscard]] size_t answer_start() const { return answer_start_; }
  [[nodiscard]] size_t guess_start() const { return guess_start_; }
  // The context's tokens that are no text, in order.
  [[nodiscard]] const Words& specials() const { return specials_; }

  // 0 outside the text.
  uint8_t operator[](size_t at) const { return at < size() ? static_cast<uint8_t>(text_[at]) : 0; }
  [[nodiscard]] size_t after_spaces(size_t at) const {
    while (is_space((*this)[at])) ++at;
    return at;
  }
  void push(uint8_t byte) { text_.push_back(static_cast<char>(byte)); }

  // Calls `visit(end)` for each place that the two bytes precede, in order. It tries eight places at once.
  template <class Visit>
  void for_each_pair(uint8_t first, uint8_t second, Visit visit) const {
    constexpr uint64_t kOnes = 0x0101010101010101;
    constexpr uint64_t kLowBits = 0x7F * kOnes;
    size_t at = 0;
    for (; at + 9 <= size(); at += 8) {
      const uint64_t differs = (eight_at(at) ^ (first * kOnes)) | (eight_at(at + 1) ^ (second * kOnes));
      for (uint64_t hits = ~(((differs & kLowBits) + kLowBits) | differs | kLowBits); hits != 0;
           hits &= hits - 1) {
        visit(at + static_cast<size_t>(std::countr_zero(hits)) / 8 + 2);
      }
    }
    for (; at + 2 <= size(); ++at) {
      if ((*this)[at] == first && (*this)[at + 1] == second) visit(at + 2);
    }
  }

 private:
  [[nodiscard]] uint64_t eight_at(size_t at) const {
    uint64_t bytes = 0;
    std::memcpy(&bytes, &text_[at], sizeof(bytes));
    return bytes;
  }
  void append(const TokenTrie& vocabulary, WordSpan tokens);

  std::string text_;
  Words specials_;
  size_t answer_start_ = 0;
  size_t guess_start_ = 0;
};

}  // namespace tokendex
