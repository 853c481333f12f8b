#include "formats/plain/formats.hpp"

#include "formats/plain/netcdf3.hpp"
#include "formats/plain/npy.hpp"
#include "formats/plain/safetensors.hpp"
#include "formats/plain/vectors.hpp"

namespace shardrun::plain {
namespace {

struct VectorFormat {
  std::string_view ending;
  std::vector<Variable> (*read)(const File&, Type);
  Type type;
};

constexpr VectorFormat vector_formats[]{{".fvecs", read_vecs, Type::f32}, {".ivecs", read_vecs, Type::i32},
                                        {".bvecs", read_vecs, Type::u8},  {".fbin", read_bin, Type::f32},
                                        {".ibin", read_bin, Type::i32},   {".u8bin", read_bin, Type::u8},
                                        {".i8bin", read_bin, Type::i8}};

}  // namespace

HeaderReader header_reader_for(const File& file) {
  std::string start(std::clamp<Index>(file.size(), 0, 16), '\0');
  file.read(start.data(), std::ssize(start), 0);
  // An output is HDF5 whatever its name.
  if (start.starts_with("\x89HDF\r\n\x1a\n")) return {};
  // These come before the signatures, since their first bytes are a count and may spell anything.
  for (const VectorFormat& format : vector_formats) {
    if (file.name().ends_with(format.ending))
      return [format](const File& same) { return format.read(same, format.type); };
  }
  if (start.starts_with(npy_magic)) return read_npy;
  if (start.starts_with(netcdf3_magic)) return read_netcdf3;
  if (looks_like_safetensors(start) || file.name().ends_with(".safetensors")) return read_safetensors;
  if (file.name().ends_with(".npy")) return read_npy;
  return {};
}

}  // namespace shardrun::plain
