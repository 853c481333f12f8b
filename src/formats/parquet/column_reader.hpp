// Reads any region of a column through the cache of chunks. Threads may call at once.
//
// The cache needs pieces of a bounded size, which row groups are not. So the column is cut at multiples of a step, and
// each cut moves on to the next start of a page, unless that is a whole step away. A piece is thus part of one row
// group or many small ones, and holds fewer than two steps. In the cache its values are followed by its null flags.
#pragma once

#include "formats/parquet/page_index.hpp"
#include "storage/chunk_cache.hpp"

namespace shardrun::parquet {

// The step, unless memory is short.
Index usual_step(const Column& column);

class ColumnReader {
 public:
  // `name` must change when the file does.
  ColumnReader(const Decoder& decoder, Column column, std::string name, Index cache_bytes);

  enum class Content : bool { values, null_flags };
  void read(const ReadBytes& file, ChunkCache& cache, Content content, const Region& region, void* to) const;

 private:
  Index cut(const ReadBytes& file, Index number) const;
  Range piece(const ReadBytes& file, Index number) const { return {cut(file, number), cut(file, number + 1)}; }
  void decode(const ReadBytes& file, Range elements, std::byte* to) const;

  const Decoder& decoder_;
  Column column_;
  std::string name_;
  Index elements_;
  Index element_bytes_;  // with the null flag
  Index page_bytes_;     // once decompressed
  Index step_;
  Index flags_offset_;
  PageIndex index_;
};

}  // namespace shardrun::parquet
