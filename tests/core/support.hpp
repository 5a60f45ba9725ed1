// The harness, toy vocabularies, a small language of patterns, and the naive ways that serve as oracles.
#pragma once

#include <memory>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "compile/emitter.hpp"
#include "engine/index.hpp"

#define TEST(name)                                      \
  void name();                                          \
  const bool name##_is_listed = list_test(#name, name); \
  void name()

#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)

namespace tokendex::tests {

using Texts = std::vector<std::string>;
using Ids = std::set<uint32_t>;

bool list_test(const char* name, void (*run)());
void check(bool holds, const char* file, int line, const char* condition);

// A random number. Each test starts from the same seed, on every platform.
uint32_t below(size_t stop);
std::string random_text(const Texts& parts, uint32_t most);

template <class Error>
bool throws(auto run) {
  try {
    run();
  } catch (const Error&) {
    return true;
  }
  return false;
}

ByteSpan bytes(std::string_view text);
TokenTexts token_texts(const Texts& tokens);
Ids ids_in(WordSpan mask);
Ids ids_in(const TokenSet& tokens);

// These tokens, then each byte that is not among them if `has_bytes`, and last an EOS.
struct Toy {
  explicit Toy(Texts texts, bool has_bytes = true);

  [[nodiscard]] const TokenTrie& vocabulary() const { return cache->vocabulary(); }
  [[nodiscard]] TokenId eos() const { return vocabulary().size() - 1; }
  [[nodiscard]] Texts named(const Ids& ids) const;
  [[nodiscard]] Program compile(Compilation& compilation, Expr root) const;
  [[nodiscard]] Program compile(std::string_view pattern) const;
  [[nodiscard]] std::unique_ptr<Index> index(std::string_view pattern, StoredMasks stored = {}) const;

  Texts tokens;
  std::shared_ptr<SharedMaskCache> cache;
};

// Thousands of words, some with punctuation and parts of characters: enough for every kind of walk.
Toy large_toy();

// A regex of ASCII, with | ( ) [ ] [^ ] * + ? {m,n}. Also <...> is a rule, and @ calls the whole pattern.
// & is the members  ab[0-1]+ ,  ac<x*>  and  no! , with commas and in any order. Only the last is required.
Expr parse(Expressions& expressions, std::string_view pattern);

// An array of so many, as the schema's front end writes it.
Program distinct_items(const Toy& toy, const char* pattern, uint32_t count);

// A byte at a time, by the general step alone. No threads are left if the text cannot be read.
Threads after(const Program& program, Threads threads, std::string_view text);
Stack state_after(const Program& program, std::string_view text);
// The tokens that can be read, by trying each.
Ids readable(const Program& program, const Toy& toy, const Threads& threads);
// The states along a random text.
std::vector<Stack> random_states(const Program& program, uint32_t count);

}  // namespace tokendex::tests
