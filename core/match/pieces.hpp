// The pieces of one index: stored with it, remembered, shared by its vocabulary, or worked out, in that
// order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "match/library.hpp"
#include "match/memo.hpp"
#include "match/piece.hpp"
#include "match/stack.hpp"
#include "match/stored_pieces.hpp"

namespace tokendex {

// What is learnt while masks are gathered ahead of any request.
struct Harvest {
  std::vector<std::pair<Hash, PiecePtr>> pieces;
  HashSet keys;
  uint64_t work = 0;  // In nodes of the trie.

  void add(Hash key, const PiecePtr& piece, uint64_t walked);
};

class Pieces {
 public:
  Pieces(const Program& program, Library& library, StoredPieces stored, size_t memo_bytes)
      : program_(program), library_(library), stored_(std::move(stored)), memo_(memo_bytes) {}

  // It adds to `work`, in nodes of the trie, if it has to walk.
  PiecePtr get(const Rest& rest, const Frame& frame, uint64_t& work);

  // Writes the text tokens whose bytes the state can read. After any of them, the bytes that it returns
  // are enough to finish a match. It gives up, and returns nothing, once its threads have taken the work of a
  // few whole walks: one walk of the state is then quicker.
  std::optional<uint64_t> gather(const Stack& state, MaskWriter& mask, Harvest* harvest = nullptr);
  // The same for those that stay inside the thread's frame, less the bytes for what is below it.
  uint64_t write(const Piece& piece, const Frame& frame, MaskWriter& mask) const;

  [[nodiscard]] size_t learnt_bytes() const { return memo_.bytes(); }

 private:
  PiecePtr find(Hash key);
  PiecePtr make(const Rest& rest, const Frame& frame, uint64_t& work);
  PiecePtr loop_piece(const Frame& loop, uint64_t& work);
  PiecePtr share(OwnedPiece made, std::optional<Words> description, uint64_t walked);
  // `get`, but a stored piece is viewed where it lies, and needs no owner.
  Piece look_up(const Rest& rest, const Frame& frame, PiecePtr& owner, uint64_t& work, Harvest* harvest);

  const Program& program_;
  Library& library_;
  StoredPieces stored_;
  Memo<OwnedPiece> memo_;
};

}  // namespace tokendex
