#include "formats/hdf5/open_file.hpp"

#include "formats/hdf5/chunk_address.hpp"
#include "storage/file_names.hpp"

namespace shardrun::h5 {
namespace {

std::string start_of(const File& file, Index offset) {
  std::string start(std::clamp<Index>(file.size() - offset, 0, 1024), '\0');
  file.read(start.data(), std::ssize(start), offset);
  return start;
}

// Drivers that spread one HDF5 file over several leave their name just after the superblock.
bool names_driver(const File& file, std::string_view driver) {
  const auto superblock = Superblock::of(file);
  return superblock && start_of(file, superblock->base).find(driver) != std::string::npos;
}

// The names of a family's members as printf makes them, if the file is one. Only member 0 has a superblock.
std::optional<std::string> family_pattern(const std::string& name, bool has_superblock) {
  constexpr const char* digits = "0123456789";
  for (auto last = name.find_last_of(digits); last != std::string::npos;) {
    const std::size_t first = name.find_last_not_of(digits, last) + 1;
    for (const std::size_t width : {std::size_t{1}, last + 1 - first}) {
      const auto with = [&](const std::string& number) {
        return name.substr(0, first) + number + name.substr(last + 1);
      };
      const std::string head = with(std::string(width, '0'));
      std::error_code absent;
      if ((head == name) != has_superblock || !std::filesystem::is_regular_file(head, absent)) continue;
      if (names_driver(*open_regular_file(head), "NCSAfami"))
        return with(width == 1 ? "%d" : fmt::format("%0{}d", width));
    }
    last = first == 0 ? std::string::npos : name.find_last_of(digits, first - 1);
  }
  return {};
}

Error explain(const std::string& name, const File& file, const Failure& cause) {
  const auto superblock = Superblock::of(file);
  if (start_of(file, 0).starts_with("CDF"))
    return bad_input("{} is netCDF-3, but only HDF5 will do here; convert it with nccopy -k nc4", name);
  if (start_of(file, 0).starts_with("PK\x03\x04"))
    return bad_input("{} is a zip archive, not HDF5; unzip an .npz and name its .npy files", name);
  if (const auto pattern = family_pattern(name, superblock.has_value()); pattern || names_driver(file, "NCSAfami")) {
    return bad_input("{} is one member of an HDF5 file family; join the members with h5repack {} whole.h5", name,
                     shell_word(pattern.value_or("NAME%d.h5")));
  }
  if (names_driver(file, "NCSAmult")) {
    return bad_input(
        "{} is one part of an HDF5 file written by the split or multi driver; join them with h5repack NAME whole.h5, "
        "where NAME lacks the ending such as -m.h5",
        name);
  }
  if (start_of(file, 0).starts_with("ARROW1"))
    return bad_input("{} is an Arrow or Feather file, which cannot be read; write it as Parquet", name);
  return bad_input("cannot open {} as HDF5: {}", name, cause.what());
}

// The library makes this check only with a driver that takes locks.
void require_no_writer(const std::string& name, const Superblock& superblock) {
  if (superblock.is_open_for_swmr) {
    throw bad_input(
        "{} is marked as open in a SWMR writer, so its values may still change; wait until the writer closes it. If "
        "the writer has died, see \"Files that cannot be opened\" in docs/storage.md",
        name);
  }
  if (superblock.is_open_for_writing) {
    throw bad_input(
        "{} is marked as open for writing; wait until its writer closes it or, if that has died, clear the mark with "
        "h5clear -s",
        name);
  }
}

Handle open_in_library(const std::string& name, const File& file, const Superblock& superblock) {
  require_no_writer(name, superblock);
  try {
    return Handle(H5Fopen(name.c_str(), H5F_ACC_RDONLY, input_access()));
  } catch (const Failure& cause) {
    throw explain(name, file, cause);
  }
}

}  // namespace

OpenFile::OpenFile(const std::string& name)
    : file_(open_regular_file(name)),
      identity_(InputFile::of(name, *file_)),
      format_(*file_, Superblock::of(*file_).value_or(Superblock{}), identity_.bytes),
      id_(open_in_library(name, *file_, format_.superblock())) {}

void OpenFile::shrink_metadata_cache() const {
  // The sizes are those in the file. A node of the oldest index takes ten times as much in memory.
  H5AC_cache_config_t config{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  check(H5Fget_mdc_config(id_, &config));
  config.set_initial_size = true;
  config.initial_size = config.min_size = config.max_size = std::size_t{256} << 10;
  check(H5Fset_mdc_config(id_, &config));
}

}  // namespace shardrun::h5
