// The pages of one column chunk, read by Arrow from any page on.
#pragma once

#include <parquet/column_reader.h>

#include "formats/parquet/decoder.hpp"

namespace shardrun::parquet {

namespace pq = ::parquet;

// Visits the start of each page for as long as the visitor returns true, and reads only their headers. The chunk must
// have an entry for each element.
void walk_headers(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
                  const Decoder::PageVisitor& visit);

// Decodes a chunk's entries in batches.
class EntryReader {
 public:
  static constexpr Index most_entries = 4096;

  EntryReader(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, Index offset);

  // Moves to the next page, once this one is used up. False at the end of the chunk.
  bool next_page();
  Index page_offset() const;
  Index left_in_page() const { return left_; }

  // Reads entries of this page, and packs the values of those that are not null. Returns the number of values.
  Index read(Index entries, void* values);

  // Of the last batch. They are zero where the column has no such levels.
  const std::int16_t* definitions() const { return definitions_.data(); }
  const std::int16_t* repetitions() const { return repetitions_.data(); }

 private:
  class Pages;

  template <class Physical, class To>
  Index read_as(Index entries, To* to);

  Type type_;
  pq::ColumnDescriptor descriptor_;
  Pages* pages_;  // owned by the reader
  std::shared_ptr<pq::ColumnReader> reader_;
  Index left_ = 0;
  std::array<std::int16_t, most_entries> definitions_{};
  std::array<std::int16_t, most_entries> repetitions_{};
};

}  // namespace shardrun::parquet
