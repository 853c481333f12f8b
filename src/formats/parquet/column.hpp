// One column of a Parquet file as plain data, which is all that a rank needs to read it.
//
// Parquet stores a column as a sequence of entries. Each has a definition level, which tells a value from a null, and a
// repetition level, which tells where lists begin. A null list is one entry, but here it stands for as many missing
// elements as any other list has.
#pragma once

#include <string>

#include "core/region.hpp"
#include "kernels/types.hpp"

namespace shardrun::parquet {

// The part of a column that lies in one row group.
struct ColumnChunk {
  Range bytes;     // in the file
  Range elements;  // row-major, counted from the start of the column
  Index entries = 0;
  Index uncompressed_bytes = 0;
  Index dictionary_bytes = 0;  // as stored
  int codec = 0;               // in Arrow's numbering

  // Then the headers of the pages say which elements they hold.
  bool has_entry_per_element() const { return entries == elements.size(); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(bytes, elements, entries, uncompressed_bytes, dictionary_bytes, codec);
  }
};

struct Column {
  Type type = Type::f64;
  bool is_boolean = false;
  Shape shape;                    // the rows, and then the length of each level of lists
  std::vector<bool> is_repeated;  // for each optional or repeated field on the way from the root to the values
  bool may_have_nulls = false;
  bool is_always_compressed = false;  // Arrow before 2.0 flagged compressed pages as not compressed
  std::vector<std::string> codecs;
  std::vector<ColumnChunk> chunks;  // without those that have no rows
  Index page_elements = 0;          // of the largest page that was sampled

  template <class Archive>
  void serialize(Archive& archive) {
    archive(type, is_boolean, shape, is_repeated, may_have_nulls, is_always_compressed, codecs, chunks, page_elements);
  }
};

// A place from which a column chunk can be decoded.
struct PageStart {
  Index offset = 0;  // in the file
  Index element = 0;
};

// Where a range of a column's elements goes. A null has the value 0.
struct Destination {
  Range elements;
  std::byte* values = nullptr;
  std::byte* is_null = nullptr;  // a byte for each element, if the column may have nulls
};

}  // namespace shardrun::parquet
