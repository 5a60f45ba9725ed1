// Works out the pieces that generations are likely to need, so that they can be stored with the index.
#pragma once

#include <cstdint>

#include "match/index.hpp"

namespace tokendex {

// Gives what `StoredPieces` reads. It begins at the start, and stops after about so many nodes of the trie.
Words work_ahead(Index& index, uint64_t work);

}  // namespace tokendex
