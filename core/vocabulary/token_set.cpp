#include "vocabulary/token_set.hpp"

#include <algorithm>
#include <cstring>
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

// By whole cache lines, which takes two thirds of the time of `memset`. The mask is a line or longer.
[[gnu::target("avx512f")]] void clear_wide(Mask mask) {
  // NOLINTBEGIN(portability-simd-intrinsics, portability-no-assembler)
  __m512i zeros = _mm512_setzero_si512();
  asm("" : "+v"(zeros));  // Or the compiler turns the loop back into `memset`.
  uint32_t* const last = mask.last(kLineWords).data();
  _mm512_storeu_si512(mask.data(), zeros);
  _mm512_storeu_si512(last, zeros);
  const size_t skew = reinterpret_cast<uintptr_t>(mask.data()) / sizeof(uint32_t) % kLineWords;
  for (uint32_t* line = mask.data() + (kLineWords - skew); line < last; line += kLineWords) {
    _mm512_storeu_si512(line, zeros);
  }
  // NOLINTEND(portability-simd-intrinsics, portability-no-assembler)
}
#endif

void merge(Mask mask, uint32_t keep, WordSpan first, WordSpan second) {
  first = first.first(mask.size());
  second = second.first(mask.size());
  if (!merge_by_vectors(mask, keep, first, second)) merge_words(mask, keep, first, second);
}

}  // namespace

#if defined(__x86_64__) && defined(__GNUC__)
bool clear_by_vectors(Mask mask) {
  // Processors older than this extension slow their clock for such stores.
  if (mask.size() < kLineWords || !__builtin_cpu_supports("avx512vbmi2")) return false;
  clear_wide(mask);
  return true;
}

bool merge_by_vectors(Mask mask, uint32_t keep, WordSpan first, WordSpan second) {
  if (!__builtin_cpu_supports("avx2")) return false;
  merge_wide(mask, keep, first, second);
  return true;
}
#else
bool clear_by_vectors(Mask /*mask*/) { return false; }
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
  if (!clear_by_vectors(mask_)) std::ranges::fill(mask_, 0U);
}

void MaskWriter::add(const TokenSet& tokens) {
  if (!tokens.dense.empty() && std::exchange(is_stale_, false)) {
    std::memcpy(mask_.data(), tokens.dense.first(mask_.size()).data(), mask_.size_bytes());
    for (const TokenId token : tokens.removed) clear_bit(mask_, token);
  } else if (!tokens.dense.empty()) {
    Words absent;
    for (const TokenId token : tokens.removed) {
      if (!has_bit(mask_, token)) absent.push_back(token);
    }
    merge(mask_, UINT32_MAX, tokens.dense, tokens.dense);
    for (const TokenId token : absent) clear_bit(mask_, token);
  }
  if (tokens.added.empty()) return;
  const Mask mask = cleared();
  for (const TokenId token : tokens.added) set_bit(mask, token);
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
