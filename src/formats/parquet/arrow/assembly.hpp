// Turns a column's entries into the elements of an array, and checks that its lists have one length.
#pragma once

#include "formats/parquet/decoder.hpp"

namespace shardrun::parquet {

// Fills in the lengths of the column's shape that are 0, from the first lists that are not null.
void measure_lists(const ReadBytes& read, Column& column);

// Decodes from `start` up to the end of the destination or of the chunk. It stops early if the visitor, which is called
// at the start of each page, returns false.
void assemble(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
              const Destination& to, const Decoder::PageVisitor& visit);

// Decoder::walk
void walk_pages(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
                const Decoder::PageVisitor& visit);

}  // namespace shardrun::parquet
