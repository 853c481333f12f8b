// Decoded chunks, shared by all the data sets of a rank.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "core/strided_copy.hpp"
#include "storage/file.hpp"
#include "storage/recently_used.hpp"
#include "storage/workspace.hpp"

namespace shardrun {

// The chunks of one data set, as the cache sees them.
struct ChunkSource {
  std::string name;  // the same when the data set is opened again
  Index count = 0;
  Index per_layer = 1;    // the chunks that one row crosses
  Index bytes = 0;        // of one chunk in the cache
  Index stage_bytes = 0;  // of one while it is decoded
  // Once this many of its bytes are read, a chunk is used up.
  std::function<Index(Index chunk)> useful_bytes;
  std::function<void(Index chunk, Workspace&, std::byte* to)> decode;
};

struct ChunkPart {
  Index chunk = 0;
  StridedCopy block;
};

class ChunkCache {
 public:
  // Stays within `limit` bytes, or one chunk if that is larger.
  ChunkCache(Index limit, std::filesystem::path scratch_folder);
  ~ChunkCache();

  Index limit() const;

  // The size in bytes of each member that will be read, by "FILE:/path" and member. Filled in before any read.
  std::map<std::string, std::map<std::string, Index>> members;

  // What a format has found out about where its chunks lie, by a key of its choice. It outlasts a file's readers.
  RecentlyUsed<void> indexes{1024};

  // Copies the parts and removes them from the list. Threads may call at once. Rather than wait for another, a thread
  // decodes the chunks that follow at multiples of `ahead`, unless that is 0.
  void read(const ChunkSource& source, std::vector<ChunkPart>& parts, Index ahead);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace shardrun
