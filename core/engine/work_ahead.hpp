// Works out the partial masks that generations are likely to need, so that they can be stored with the index.
#pragma once

#include <cstdint>

#include "engine/index.hpp"

namespace tokendex {

// Gives what `StoredMasks` reads. It begins at the start, and stops after about so many nodes of the trie.
// It goes breadth first: for  yes|no , the start, then after  n  and  y , and so on.
Words work_ahead(Index& index, uint64_t work);

}  // namespace tokendex
