#include "formats/format.hpp"

#include "core/error.hpp"
#include "formats/hdf5/hdf5_format.hpp"
#include "formats/parquet/parquet_format.hpp"
#include "formats/plain/plain_format.hpp"
#include "formats/zarr/zarr_format.hpp"

namespace shardrun {
namespace {

// In the order in which they are tried. HDF5 comes last and takes any file, since its signature need not come first.
const auto& all_formats() {
  static const std::array formats{
      &plain_format(),
      &zarr_format(),
      &parquet_format(),
      &hdf5_format(),
  };
  return formats;
}

}  // namespace

std::unique_ptr<Container> open_container(const std::string& name) {
  Specimen specimen{.name = name};
  if (std::error_code absent; !std::filesystem::is_directory(name, absent)) {
    specimen.file = open_regular_file(name);
    specimen.start.resize(std::clamp<Index>(specimen.file->size(), 0, 16));
    specimen.file->read(specimen.start.data(), std::ssize(specimen.start), 0);
  }
  if (specimen.start == "version https://")
    throw bad_input("{} is only a pointer of Git LFS; fetch the file itself with git lfs pull", name);
  // An output is HDF5 whatever its name.
  if (specimen.start.starts_with("\x89HDF\r\n\x1a\n")) return hdf5_format().open(specimen);
  for (const InputFormat* format : all_formats()) {
    if (auto container = format->open(specimen)) return container;
  }
  const std::filesystem::path folder = name;
  throw bad_input("{} is not a regular file, nor the folder of a Zarr store; name its files with a glob, as in '{}'",
                  name, (folder / "**/*.parquet:/COLUMN").string());
}

const InputFormat& format_of(const StoredArray& array) {
  const auto* found = std::ranges::find(all_formats(), array.format, &InputFormat::name);
  if (found == all_formats().end()) throw failure("{} is in a format that this build lacks", array.name());
  return **found;
}

std::unique_ptr<Container> InputFormat::reopen_for_axes(const StoredArray& array) const {
  if (array.axes.empty()) return nullptr;
  if (const InputFile& file = array.files[array.holder]; !file.is_folder) file.require_unchanged();
  return open_container(array.file);
}

}  // namespace shardrun
