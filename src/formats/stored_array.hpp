// Where the stored numbers of one data set lie, and how to read them. It is plain data, so whoever opened the file can
// share it.
#pragma once

#include "formats/chunked_array.hpp"
#include "formats/conventions.hpp"
#include "formats/hdf5/virtual/virtual_layout.hpp"
#include "formats/stored_axis.hpp"
#include "storage/input_file.hpp"
#include "storage/plain_array.hpp"

namespace shardrun {

// What a reader should know of the pieces in which a data set is stored. All zero for one contiguous array.
struct ChunkFacts {
  Index rows = 0;             // the most that one chunk holds
  Index span = 0;             // the most columns from a chunk's first to its last
  Index unwritten = 0;        // how many read as the fill value
  bool is_uncounted = false;  // the index of chunks was not walked, so `unwritten` says nothing
  Index interleaved = 0;      // the most virtual sources that take turns within a stretch of the values
  bool has_gaps = false;      // between virtual sources, which read as the fill value too
  Shape shape;                // of one chunk, in the stored axes; empty if unknown

  template <class Archive>
  void serialize(Archive& archive) {
    archive(rows, span, unwritten, is_uncounted, interleaved, has_gaps, shape);
  }
};

// A mapping whose selections have been checked against its source.
struct Mapping {
  Index source = 0;       // among the sources of the outermost virtual data set
  Index view = no_index;  // if that source is virtual too
  Shape source_shape;
  Type source_type = Type::f64;
  Spans from;
  Spans to;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(source, view, source_shape, source_type, from, to);
  }
};

// One virtual data set, resolved.
struct VirtualView {
  std::string name;
  Shape shape;
  Type type = Type::f64;
  std::vector<std::byte> fill;  // one element, or nothing if the mappings are known to cover all
  PackedList<Mapping> mappings;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, shape, type, fill, mappings);
  }
};

struct StoredArray {
  std::string format;  // the name of the InputFormat that reads it
  std::string file;    // as it was named
  std::string path;    // with any #member
  // The named file, those that its links lead through, the one that holds the data set, and then its raw storage.
  std::vector<InputFile> files;
  Index holder = 0;
  std::string object;  // tells the array from the others in its holder, if several paths may lead to it
  Shape shape;
  Index element_axes = 0;  // the last axes of the shape, which an array type adds
  Type type = Type::f64;
  bool holds_null_flags = false;  // it is the mask that a format keeps with the values of the same path
  Conventions conventions;
  ChunkFacts chunks;
  std::vector<StoredAxis> axes;  // unless its format reads them on demand; ask its Container
  std::string details;           // whatever else its format needs to read it, from to_bytes()

  // With either of these, a data set is read without the HDF5 library.
  std::optional<PlainArray> plain;
  std::optional<ChunkedArray> chunked;

  // A virtual data set has its layout until it is resolved. Then it has views, of which its own is the first.
  std::optional<VirtualLayout> layout;
  std::vector<VirtualView> views;
  PackedList<StoredArray> sources;  // at any depth, each once

  std::string name() const { return file + ":" + path; }

  // Every file behind the values. One may come more than once.
  void for_each_file(const FileVisitor& visit) const {
    std::ranges::for_each(files, visit);
    for (const StoredArray& source : sources) std::ranges::for_each(source.files, visit);
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(format, file, path, files, holder, object, shape, element_axes, type, holds_null_flags, conventions, chunks,
            axes, details, plain, chunked, layout, views, sources);
  }
};

}  // namespace shardrun
