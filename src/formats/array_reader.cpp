#include "formats/array_reader.hpp"

#include "formats/hdf5/virtual/virtual_reader.hpp"

namespace shardrun {

// The library opens files by their names, so they are checked on both sides of that.
Dataset reopen(const StoredArray& array, ChunkCache& cache) {
  const auto require_unchanged = [&] { std::ranges::for_each(array.files, &InputFile::require_unchanged); };
  require_unchanged();
  Dataset dataset(array, cache);
  require_unchanged();
  // A name that was absent may have come to hide the target of a link.
  if ((array.views.empty() && dataset.shape() != array.shape) || dataset.type() != array.type)
    throw bad_input("{} changed during the run: it has another shape or type", array.name());
  return dataset;
}

ArrayReader open_array(const StoredArray& array, ChunkCache& cache) {
  if (!array.views.empty()) return std::bind_front(&VirtualReader::read, std::make_shared<VirtualReader>(array, cache));
  if (array.chunked) return array.chunked->reader(array.files[array.holder].open(), cache);
  if (!array.plain) return std::bind_front(&Dataset::read, std::make_shared<const Dataset>(reopen(array, cache)));
  return [&array, file = array.files[array.holder].open()](const Region& region, void* to) {
    array.plain->read(*file, region, to);
  };
}

}  // namespace shardrun
