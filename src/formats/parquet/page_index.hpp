// Finds the page that holds an element of a column. Few writers store an index of their pages, so this one is built
// from the pages' headers, and only as far as it is asked for. Threads may call at once.
#pragma once

#include <mutex>

#include "formats/parquet/decoder.hpp"

namespace shardrun::parquet {

class PageIndex {
 public:
  // Neighbouring pages that hold fewer than `least_step` elements share one entry.
  PageIndex(const Decoder& decoder, const Column& column, Index least_step)
      : decoder_(decoder), column_(column), least_step_(least_step), chunks_(column.chunks.size()) {}

  // The pages that one entry stands for.
  struct Pages {
    const ColumnChunk& chunk;
    PageStart start;
    Index end_element;
  };

  Pages find(const ReadBytes& read, Index element) const;

 private:
  struct KnownPages {
    std::mutex mutex;
    std::vector<PageStart> starts;  // once the walk is complete, the last is the end of the chunk
  };

  void extend(const ReadBytes& read, const ColumnChunk& chunk, Index element, std::vector<PageStart>& starts) const;

  const Decoder& decoder_;
  const Column& column_;
  Index least_step_;
  mutable std::vector<KnownPages> chunks_;
};

}  // namespace shardrun::parquet
