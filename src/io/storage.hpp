// The files and chunks in which a data set's values really lie.
#pragma once

#include "io/hdf5.hpp"

namespace shardrun::h5 {

// The file that holds the data set itself. Behind an external link, it is not the one that was opened.
std::string holder_of(hid_t dataset);

// How a data set is cut into chunks.
struct Chunking {
  Shape shape;          // of one chunk
  Index bytes = 0;      // of one chunk, decoded
  Index per_layer = 1;  // the chunks that one row crosses
  Index count = 0;
  Index span = 1;  // the columns from a chunk's first to its last
};

struct Storage {
  std::vector<std::string> files;  // the holder, external raw files and virtual sources
  std::vector<Chunking> chunked;   // the data set itself or its virtual sources, where they have chunks
};

// Throws a Failure naming a virtual source that is absent, for which the library would return fill values and report
// success.
Storage storage_of(hid_t dataset);

}  // namespace shardrun::h5
