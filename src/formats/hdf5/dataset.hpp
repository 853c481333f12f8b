// One HDF5 data set while its file is open.
#pragma once

#include "formats/lookup.hpp"

namespace shardrun {

namespace h5 {
struct Place;
}

// What its writer has added to the stored array.
struct Annotations {
  Shape shape;            // which is larger where netCDF's dimensions are, and has no rows for pandas' placeholder
  std::string mask_path;  // of an array in the same file that is true where a value is missing
  std::string matlab_class;
  bool is_empty_matlab_array = false;
};

class Dataset {
 public:
  // `path` may end in #member, and may be empty if the file holds one numeric data set.
  Dataset(const std::string& file, const std::string& path, ChunkCache& cache);
  // Opens it again, to read it.
  Dataset(const StoredArray& described, ChunkCache& cache);
  // In a file that is open. If the request allows, it gives nothing in place of an AbsentDataset.
  static std::optional<Dataset> find(const h5::Place& root, const ArrayRequest& request, ChunkCache& cache);
  Dataset(Dataset&&) noexcept;
  ~Dataset();

  // As stored. An axis along which a virtual data set can grow may have any length.
  const Shape& shape() const;
  Type type() const;

  // Throws if a filter is missing. It may walk the index of chunks, so callers ask once, before the work.
  StoredArray describe(const Inspection& inspection) const;
  Annotations annotations() const;
  std::vector<StoredAxis> axes() const;
  std::vector<std::string> labels(std::size_t number, const StoredAxis& axis) const;
  // Among the chunks that hold some of these rows.
  Index count_unwritten_chunks(Range rows) const;

  // In this machine's byte order. Threads may read at once. Not for a virtual data set.
  void read(const Region& region, void* to) const;

 private:
  struct State;
  explicit Dataset(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace shardrun
