#include "vocabulary/token_set.hpp"

#include <algorithm>
#include <utility>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#endif

namespace tokendex {
namespace {

// mask = (mask & keep) | (first & second). It reads through iterators, which no bounds check slows.
inline void merge_words(Mask mask, uint32_t keep, WordSpan first, WordSpan second) {
  auto left = first.begin();
  auto right = second.begin();
  for (uint32_t& word : mask) word = (word & keep) | (*left++ & *right++);
}

#if defined(__x86_64__) && defined(__GNUC__)
[[gnu::target("avx2")]] void merge_wide(Mask mask, uint32_t keep, WordSpan first, WordSpan second) {
  merge_words(mask, keep, first, second);
}

constexpr size_t kLineWords = 16;

// By whole cache lines, which takes two thirds of the time of `memset` or `memcpy`. The mask is a line or
// longer. NOLINTBEGIN(portability-simd-intrinsics, portability-no-assembler)
template <bool kCopies>
[[gnu::target("avx512f")]] inline void write_line(uint32_t* mask, const uint32_t* source, size_t at) {
  __m512i line = kCopies ? _mm512_loadu_si512(source + at) : _mm512_setzero_si512();
  asm("" : "+v"(line));  // Or the compiler turns the loop back into one of those.
  _mm512_storeu_si512(mask + at, line);
}

template <bool kCopies>
[[gnu::target("avx512f")]] void write_wide(Mask mask, const uint32_t* source) {
  const size_t last = mask.size() - kLineWords;
  write_line<kCopies>(mask.data(), source, 0);
  size_t at = kLineWords - reinterpret_cast<uintptr_t>(mask.data()) / sizeof(uint32_t) % kLineWords;
  for (; at + 3 * kLineWords < last; at += 4 * kLineWords) {
    for (size_t line = 0; line < 4; ++line) write_line<kCopies>(mask.data(), source, at + line * kLineWords);
  }
  for (; at < last; at += kLineWords) write_line<kCopies>(mask.data(), source, at);
  write_line<kCopies>(mask.data(), source, last);
}
// NOLINTEND(portability-simd-intrinsics, portability-no-assembler)
#endif

void merge(Mask mask, uint32_t keep, WordSpan first, WordSpan second) {
  first = first.first(mask.size());
  second = second.first(mask.size());
  if (!merge_by_vectors(mask, keep, first, second)) merge_words(mask, keep, first, second);
}

}  // namespace

#if defined(__x86_64__) && defined(__GNUC__)
bool copy_by_vectors(Mask mask, WordSpan source) {
  // Processors older than this extension slow their clock for such stores.
  if (mask.size() < kLineWords || !__builtin_cpu_supports("avx512vbmi2")) return false;
  source.empty() ? write_wide<false>(mask, nullptr)
                 : write_wide<true>(mask, source.first(mask.size()).data());
  return true;
}

bool merge_by_vectors(Mask mask, uint32_t keep, WordSpan first, WordSpan second) {
  if (!__builtin_cpu_supports("avx2")) return false;
  merge_wide(mask, keep, first, second);
  return true;
}
#else
bool copy_by_vectors(Mask /*mask*/, WordSpan /*source*/) { return false; }
bool merge_by_vectors(Mask /*mask*/, uint32_t /*keep*/, WordSpan /*first*/, WordSpan /*second*/) {
  return false;
}
#endif

void TokenCollector::turn_dense() {
  const Words tokens = std::exchange(words_, Words(mask_words_));
  for (const TokenId token : tokens) set_bit(words_, token);
  is_dense_ = true;
}

void TokenCollector::add(const TokenCollector& other) {
  if (!other.is_dense_) {
    add(other.words_);
    return;
  }
  if (!is_dense_) turn_dense();
  merge(words_, UINT32_MAX, other.words_, other.words_);
}

TokenSet TokenCollector::finish(std::vector<Words>& owner) {
  const TokenSet tokens = view();
  if (!words_.empty()) owner.push_back(std::move(words_));
  return tokens;
}

void MaskWriter::clear() {
  is_stale_ = false;
  if (!copy_by_vectors(mask_, {})) std::ranges::fill(mask_, 0U);
}

void MaskWriter::add_dense(const TokenSet& tokens) {
  if (std::exchange(is_stale_, false)) {
    if (!copy_by_vectors(mask_, tokens.dense))
      std::ranges::copy(tokens.dense.first(mask_.size()), mask_.begin());
    for (const TokenId token : tokens.removed) clear_bit(mask_, token);
    return;
  }
  Words absent;
  for (const TokenId token : tokens.removed) {
    if (!has_bit(mask_, token)) absent.push_back(token);
  }
  merge(mask_, UINT32_MAX, tokens.dense, tokens.dense);
  for (const TokenId token : absent) clear_bit(mask_, token);
}

void MaskWriter::add_range(TokenId first, TokenId stop) {
  const Mask mask = cleared();
  for (; first < stop && first % 32 != 0; ++first) set_bit(mask, first);
  for (; first < stop && stop % 32 != 0; --stop) set_bit(mask, stop - 1);
  std::ranges::fill(mask.subspan(first / 32, (stop - first) / 32), UINT32_MAX);
}

void MaskWriter::add_common(WordSpan first, WordSpan second) {
  merge(mask_, std::exchange(is_stale_, false) ? 0 : UINT32_MAX, first, second);
}

}  // namespace tokendex
