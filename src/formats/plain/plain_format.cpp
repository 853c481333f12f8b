#include "formats/plain/plain_format.hpp"

#include "formats/lookup.hpp"
#include "formats/plain/netcdf3.hpp"
#include "formats/plain/npy.hpp"
#include "formats/plain/safetensors.hpp"
#include "formats/plain/vectors.hpp"

namespace shardrun::plain {
namespace {

using HeaderReader = std::function<std::vector<Variable>(const File&)>;

struct VectorFormat {
  std::string_view ending;
  std::vector<Variable> (*read)(const File&, Type);
  Type type;
};

constexpr VectorFormat vector_formats[]{{".fvecs", read_vecs, Type::f32}, {".ivecs", read_vecs, Type::i32},
                                        {".bvecs", read_vecs, Type::u8},  {".fbin", read_bin, Type::f32},
                                        {".ibin", read_bin, Type::i32},   {".u8bin", read_bin, Type::u8},
                                        {".i8bin", read_bin, Type::i8}};

// Empty if the file is in no plain format.
HeaderReader header_reader_for(const std::string& name, std::string_view start) {
  // These come before the signatures, since their first bytes are a count and may spell anything.
  for (const VectorFormat& format : vector_formats) {
    if (name.ends_with(format.ending)) return [format](const File& file) { return format.read(file, format.type); };
  }
  if (start.starts_with(npy_magic)) return read_npy;
  if (start.starts_with(netcdf3_magic)) return read_netcdf3;
  if (looks_like_safetensors(start) || name.ends_with(".safetensors")) return read_safetensors;
  if (name.ends_with(".npy")) return read_npy;
  return {};
}

// Its header has been read and checked against its size.
class PlainFile final : public Container {
 public:
  PlainFile(std::shared_ptr<const File> file, const HeaderReader& read_header)
      : file_(std::move(file)), identity_(InputFile::of(file_->name(), *file_)), variables_(read_header(*file_)) {}

  std::vector<Listed> list() const override {
    std::vector<Listed> all;
    for (const Variable& variable : variables_) {
      if (!variable.is_numeric) continue;
      const std::string& unsupported = variable.unsupported_type;
      all.push_back({.path = variable.path,
                     .shape = variable.shape,
                     .type_name = unsupported.empty() ? std::string(name_of(variable.values.type)) : unsupported,
                     .layout = variable.values.strides.empty() ? "contiguous" : "records",
                     .is_fortran = variable.is_fortran});
    }
    return all;
  }

  std::vector<std::string> names_in(const std::string& group) const override {
    std::vector<std::string> paths(variables_.size());
    std::ranges::transform(variables_, paths.begin(), &Variable::path);
    return names_below(group, paths);
  }

  DescribedArray describe(const ArrayRequest& request, ChunkCache&) const override {
    if (const Variable* named = find(request.path)) return describe(*named);
    Offer offer{.file = identity_.name};
    for (const Listed& listed : list()) offer.paths.push_back(listed.path);
    const auto is_member = [&](const Variable& variable) { return variable.path.starts_with(request.path + '#'); };
    if (std::ranges::any_of(variables_, is_member))
      throw bad_input("{}:{} needs a numeric #member; {}", offer.file, request.path, offer.text());
    const auto only = offer.resolve(request);
    return only ? describe(*find(*only)) : DescribedArray::skipped(offer.file, request.path, {identity_});
  }

  // netCDF-3 stores texts as an array of characters, with the characters along a second axis.
  std::vector<std::string> labels(const StoredArray&, std::size_t, const StoredAxis& axis, ChunkCache&) const override {
    const Variable* texts = find('/' + axis.name);
    if (texts == nullptr || texts->is_numeric || texts->dimension_names.size() != 2 ||
        texts->dimension_names.front() != axis.name)
      return {};
    return read_padded_labels(texts->shape[0], texts->shape[1], [&](void* to) {
      texts->values.read(*file_, Region::flat({0, count_of(texts->shape)}), to);
    });
  }

 private:
  const Variable* find(const std::string& path) const {
    const auto found = std::ranges::find(variables_, path, &Variable::path);
    return found == variables_.end() ? nullptr : &*found;
  }

  DescribedArray describe(const Variable& variable) const {
    auto array = DescribedArray::of({.format = std::string(plain_format().name()),
                                     .file = identity_.name,
                                     .path = variable.path,
                                     .files = {identity_},
                                     .shape = variable.shape,
                                     .type = variable.values.type,
                                     .plain = variable.values});
    if (!variable.is_numeric) throw bad_input("{} is not numeric", array.name());
    if (!variable.unsupported_type.empty()) {
      throw bad_input("{} has the type {}, which cannot be read; save it as float32", array.name(),
                      variable.unsupported_type);
    }
    array.is_reversed = variable.is_fortran;
    if (array.is_reversed) std::ranges::reverse(array.stored.shape);
    if (variable.read_conventions) array.stored.conventions = variable.read_conventions(array.name());
    array.stored.conventions.is_boolean |= variable.is_boolean;
    for (const std::string& dimension : variable.dimension_names) {
      const Variable* namesake = find('/' + dimension);
      const bool is_coordinate =
          namesake != nullptr && namesake->is_numeric && namesake->dimension_names == std::vector{dimension};
      array.stored.axes.push_back({dimension, is_coordinate ? namesake->path : ""});
    }
    return array;
  }

  std::shared_ptr<const File> file_;
  InputFile identity_;  // taken before the header is read, so that no change slips in between
  std::vector<Variable> variables_;
};

class PlainFormat final : public InputFormat {
 public:
  std::string_view name() const override { return "plain"; }

  std::unique_ptr<Container> open(const Specimen& specimen) const override {
    const HeaderReader read_header = specimen.file ? header_reader_for(specimen.name, specimen.start) : nullptr;
    return read_header ? std::make_unique<PlainFile>(specimen.file, read_header) : nullptr;
  }

  ArrayReader reader(const StoredArray& array, ChunkCache&) const override {
    return [&array, file = array.files[array.holder].open()](const Region& region, void* to) {
      array.plain->read(*file, region, to);
    };
  }
};

}  // namespace
}  // namespace shardrun::plain

const shardrun::InputFormat& shardrun::plain_format() {
  static const plain::PlainFormat format;
  return format;
}
