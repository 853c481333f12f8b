// What a file format provides. A new one is a folder here and a line in the list in format.cpp.
//
// An array is read in two steps. One rank describes it as plain data, which it shares with the others. Then each rank
// that needs values opens a reader from that description, without parsing the file again.
#pragma once

#include "formats/stored_array.hpp"
#include "storage/opener_pool.hpp"

namespace shardrun {

// One numeric array or compound member of a file, as `info` shows it.
struct Listed {
  std::string path;  // with any #member
  Shape shape;
  std::string type_name;  // which may be one that cannot be read; empty if the array cannot be opened
  std::string layout;     // such as contiguous, chunked or virtual; empty if the array cannot be opened
  Shape chunk_shape;      // empty unless chunked
  std::vector<std::string> filters;
  bool is_fortran = false;
};

// Bounds what describing an array may cost.
struct Inspection {
  Index most_listed_chunks = no_index;  // whose addresses are noted
  Index most_rows = no_index;           // that will be read; an index of far more chunks than theirs is not walked
};

struct ArrayRequest {
  std::string path;            // it may end in #member, and may be empty if the file holds one numeric array
  bool raw = false;            // the stored values are wanted, whatever they stand for
  bool may_be_absent = false;  // an absent array is skipped, and not an error
  Inspection inspection;
};

// An array as its writer meant it, which may differ from how it is stored.
struct DescribedArray {
  std::string file;
  std::string path;
  Shape shape;
  bool is_reversed = false;  // the file has the axes in the opposite order, as in MATLAB and Fortran
  bool is_skipped = false;   // the file lacks the array, and counts as having no rows
  bool is_typeless = false;  // it is empty, and what is stored only marks it so
  StoredArray stored;
  std::optional<StoredArray> mask;  // true where a value is missing

  // The usual case, in which the array is what is stored.
  static DescribedArray of(StoredArray stored) {
    return {.file = stored.file, .path = stored.path, .shape = stored.shape, .stored = std::move(stored)};
  }
  // `files` are those that would change if the array were added.
  static DescribedArray skipped(const std::string& file, const std::string& path, std::vector<InputFile> files) {
    return {.file = file, .path = path, .shape = {0}, .is_skipped = true, .stored = {.files = std::move(files)}};
  }

  // Throws unless it has one byte for each value.
  void set_mask(StoredArray flags);

  std::string name() const { return file + ":" + path; }
  bool awaits_sources() const { return stored.layout.has_value(); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(file, path, shape, is_reversed, is_skipped, is_typeless, stored, mask);
  }
};

// A file or folder of arrays, while one thread looks at it.
class Container {
 public:
  virtual ~Container() = default;

  virtual std::vector<Listed> list() const = 0;
  // The names in a group, whose path has no slash at its end. There are none if it is absent. What is not numeric
  // counts too, and so do links, even broken ones.
  virtual std::vector<std::string> names_in(const std::string& group) const = 0;
  // formats/lookup.hpp has the errors for a path that names nothing.
  virtual DescribedArray describe(const ArrayRequest& request, ChunkCache& cache) const = 0;

  // These two take one of its arrays, and count the stored axes. A format for which axes are costly reads them only
  // here.
  virtual std::vector<StoredAxis> axes(const StoredArray& array, ChunkCache&) const { return array.axes; }
  // The names of the indices of one axis, if it has any.
  virtual std::vector<std::string> labels(const StoredArray&, std::size_t /*axis*/, const StoredAxis&,
                                          ChunkCache&) const {
    return {};
  }
};

// What a format is recognised by.
struct Specimen {
  std::string name;
  std::shared_ptr<const File> file;  // null for a folder
  std::string start;                 // the first 16 bytes of a file
};

// Copies a region of the stored array, in row-major order and this machine's byte order. Threads may call it at once.
using ArrayReader = std::function<void(const Region& region, void* to)>;

class InputFormat {
 public:
  virtual ~InputFormat() = default;

  // What StoredArray::format holds for its arrays.
  virtual std::string_view name() const = 0;
  // Null if the specimen is in another format.
  virtual std::unique_ptr<Container> open(const Specimen& specimen) const = 0;
  // Throws if a file is not the one that was described. The array must outlast the reader.
  virtual ArrayReader reader(const StoredArray& array, ChunkCache& cache) const = 0;

  // Null if the array's file has nothing to say about its axes.
  virtual std::unique_ptr<Container> reopen_for_axes(const StoredArray& array) const;
  // For an array whose chunks are uncounted: how many of those that hold these rows were never written.
  virtual Index count_unwritten_chunks(const StoredArray&, Range /*rows*/, ChunkCache&) const { return 0; }
  // For an array that awaits its sources: describes them, and so settles its shape. A collective call.
  virtual void open_sources(DescribedArray&, const Inspection&, const OpenerPool&, ChunkCache&) const {}
};

std::unique_ptr<Container> open_container(const std::string& name);

const InputFormat& format_of(const StoredArray& array);

inline std::vector<Listed> list_datasets(const std::string& file) { return open_container(file)->list(); }

inline ArrayReader open_array(const StoredArray& array, ChunkCache& cache) {
  return format_of(array).reader(array, cache);
}

}  // namespace shardrun
