// The columns that --columns keeps, in the order asked for.
#pragma once

#include <string>

#include "core/region.hpp"

namespace shardrun::importing {

class Columns {
 public:
  // Of a table that is `width` wide. No ranges mean all columns.
  Columns(std::vector<Range> ranges, Index width, const std::string& file);

  Index size() const { return size_; }
  // The file's column for each of these columns of the result.
  std::vector<Index> sources(Range kept) const;
  Shape shape(Index rows) const { return size_ == 1 ? Shape{rows} : Shape{rows, size_}; }

 private:
  std::vector<Range> ranges_;
  Index size_ = 0;
};

}  // namespace shardrun::importing
