// What shardrun asks of Arrow's Parquet library. The folder arrow/ implements it as a module that is loaded on first
// use, since the library is large and optional. Threads may call at once. A damaged file throws a Failure.
#pragma once

#include <memory>

#include "formats/parquet/column.hpp"

namespace shardrun::parquet {

using ReadBytes = std::function<void(void* to, Index bytes, Index offset)>;

// A leaf of a file's schema.
struct Field {
  std::string path;              // the names of the structs around it and its own, each after a slash
  std::string unsupported_type;  // empty if it holds numbers
  Shape tensor_shape;            // the axes that its innermost lists stand for, if they are tensors
  bool is_permuted = false;      // those tensors are not stored in row-major order
};

class Footer {
 public:
  virtual ~Footer() = default;

  virtual const std::vector<Field>& fields() const = 0;
  // For a field that holds numbers. It reads a few pages.
  virtual Column column(Index field) const = 0;
};

class Decoder {
 public:
  using PageVisitor = std::function<bool(PageStart)>;

  virtual ~Decoder() = default;

  virtual std::unique_ptr<Footer> read_footer(ReadBytes read, Index file_bytes) const = 0;
  // Visits the pages of a chunk from `start` on, for as long as the visitor returns true.
  virtual void walk(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
                    const PageVisitor& visit) const = 0;
  // Writes those of the destination's elements that the chunk holds. They must not come before `start`.
  virtual void decode(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
                      const Destination& to) const = 0;
};

// Loads the module. If that fails, the error says that `file` cannot be read, and why.
const Decoder& load_decoder(const std::string& file);

}  // namespace shardrun::parquet

// The module's entry point. Its name changes with this interface, so that a stale module is refused.
extern "C" [[gnu::visibility("default")]] const shardrun::parquet::Decoder* shardrun_parquet_decoder_2();
