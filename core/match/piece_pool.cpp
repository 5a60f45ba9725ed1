#include "match/piece_pool.hpp"

#include <algorithm>

#include "base/errors.hpp"

namespace tokendex {
namespace {

// A piece is its tokens, exits, reach, closing bytes and `by_characters`, and then its groups. A group is its
// tokens, lengths, ticks and most characters. Tokens are three arrays.
constexpr size_t kPieceWords = 7;
constexpr size_t kGroupWords = 6;

TokenSet tokens_at(const Words& pool, WordSpan record, const Lexicon& lexicon) {
  const TokenSet tokens{array_at(pool, record[0]), array_at(pool, record[1]), array_at(pool, record[2])};
  if (!tokens.dense.empty()) {
    const uint32_t spare = (32 - lexicon.size() % 32) % 32;
    require_sound(tokens.dense.size() == lexicon.mask_words() &&
                  static_cast<uint32_t>(std::countl_zero(tokens.dense.back())) >= spare);
  }
  TokenId last = 0;
  for (const TokenId token : tokens.removed) last = std::max(last, token);
  for (const TokenId token : tokens.added) last = std::max(last, token);
  require_sound(last < lexicon.size());
  return tokens;
}

}  // namespace

uint32_t PoolWriter::add(WordSpan array) {
  if (array.empty()) return 0;
  const auto end = static_cast<uint32_t>(words_.size());
  const auto [position, is_new] = positions_.insert(Hash{}.with_all(array), end);
  if (!is_new && std::ranges::equal(array, array_at(words_, *position))) return *position;
  words_.push_back(static_cast<uint32_t>(array.size()));
  append(words_, array);
  return end;
}

void PoolWriter::add_to(Words& record, const TokenSet& tokens) {
  for (const WordSpan array : {tokens.dense, tokens.removed, tokens.added}) record.push_back(add(array));
}

uint32_t PoolWriter::add(const Piece& piece) {
  Words record;
  record.reserve(kPieceWords + kGroupWords * piece.groups.size());
  add_to(record, piece.tokens);
  record.insert(record.end(),
                {add(piece.exits.words()), piece.reach, piece.closing_bytes, uint32_t{piece.by_characters}});
  for (const Group& group : piece.groups) {
    add_to(record, group.tokens);
    record.insert(record.end(), {add(group.lengths), group.ticks, group.most_characters});
  }
  return add(record);
}

WordSpan array_at(const Words& pool, uint32_t position) {
  require_sound(position < pool.size() && pool[position] < pool.size() - position);
  return WordSpan(pool).subspan(position + 1, pool[position]);
}

Piece piece_at(const std::shared_ptr<const Words>& pool, uint32_t position, const Lexicon& lexicon) {
  const WordSpan record = array_at(*pool, position);
  require_sound(record.size() >= kPieceWords && (record.size() - kPieceWords) % kGroupWords == 0);
  Piece piece;
  piece.tokens = tokens_at(*pool, record, lexicon);
  piece.exits = Exits(array_at(*pool, record[3]));
  require_sound(Exits::is_sound(piece.exits.words(), lexicon.trie()));
  piece.reach = record[4];
  piece.closing_bytes = record[5];
  piece.by_characters = record[6] != 0;
  for (WordSpan rest = record.subspan(kPieceWords); !rest.empty(); rest = rest.subspan(kGroupWords)) {
    const Group group{tokens_at(*pool, rest, lexicon), array_at(*pool, rest[3]), rest[4], rest[5]};
    require_sound(Lengths::is_sound(group.lengths) && group.most_characters <= lexicon.most_characters());
    piece.groups.push_back(group);
  }
  piece.lender = pool;
  return piece;
}

}  // namespace tokendex
