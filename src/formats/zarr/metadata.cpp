#include "formats/zarr/metadata.hpp"

#include <fmt/ranges.h>

#include <set>

#include "formats/stored_axis.hpp"
#include "storage/failure.hpp"
#include "storage/plain_array.hpp"

namespace shardrun::zarr {
namespace {

// Zarr 3 names each codec, grid and so on in the same way, with or without a configuration.
struct Extension {
  std::string name;
  json settings = json::object();

  static Extension of(const json& value) {
    if (value.is_string()) return {value.get<std::string>()};
    return {value.at("name").get<std::string>(), value.value("configuration", json::object())};
  }
};

// Throws unless it is one of the choices.
std::string choice_in(const json& object, const char* key, std::string_view usual, std::string_view other) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::string(usual);
  std::string text = excerpt_of(*found);
  if (text != usual && text != other) throw Failure(fmt::format("its {} is {}, not {} or {}", key, text, usual, other));
  return text;
}

constexpr std::string_view text_codec = "vlen-utf8";

class MetadataParser {
 public:
  explicit MetadataParser(const json& document) : document_(document) {}

  ArrayMetadata parse() && {
    const json& version = document_.at("zarr_format");
    if (version != 2 && version != 3)
      throw Failure(fmt::format("it is of Zarr {}, but only 2 and 3 are known", excerpt_of(version)));
    found_.version = version.get<int>();
    found_.shape = lengths_in(document_, "shape");
    if (std::ssize(found_.shape) > most_array_axes || claimed_count(found_.shape) > max_elements)
      throw Failure(fmt::format("it claims the impossible shape {}", excerpt_of(document_.at("shape"))));
    found_.element = ElementType::of(document_.at(found_.version == 2 ? "dtype" : "data_type"));
    if (!found_.element.type) {
      lay_out_characters();
      lay_out_varying_texts();
      found_.refusal = found_.element.is_numeric
                           ? fmt::format("has the type {}, which cannot be read", found_.element.name)
                           : fmt::format("is not numeric: its type is {}", found_.element.name);
      return std::move(found_);
    }
    layout_.type = *found_.element.type;
    found_.version == 2 ? read_version_2() : read_version_3();
    if (!found_.shape.empty()) found_.chunk_shape = layout_.chunks.shape;
    layout_.fill = fill_element(document_.value("fill_value", json()), layout_.type);
    if (layout_.encoding.is_swapped) swap_bytes(layout_.fill.data(), 1, layout_.type);
    return std::move(found_);
  }

 private:
  void lay_out_characters() {
    const Index width = found_.element.characters;
    if (width <= 0 || width > most_labels || found_.shape.size() != 1) return;
    layout_.type = Type::u32;
    layout_.fill.resize(size_of(layout_.type));
    found_.version == 2 ? read_version_2() : read_version_3();
    if (!found_.refusal.empty() || std::max(found_.shape[0], layout_.files.shape[0]) > 64 * most_labels / width) return;
    for (ChunkGrid* grid : {&layout_.chunks, &layout_.files})
      *grid = {{grid->extent[0] * width}, {grid->shape[0] * width}};
    found_.has_labels = true;
  }

  void lay_out_varying_texts() {
    if (!may_be_varying_texts() || found_.shape.size() != 1 || found_.shape[0] > most_labels) return;
    layout_.type = Type::u8;
    found_.version == 2 ? read_version_2() : read_version_3();
    found_.has_varying_labels = found_.refusal.empty() && std::ranges::count(found_.codec_names, text_codec) == 1;
  }

  bool may_be_varying_texts() const { return found_.element.name == "|O" || found_.element.name == "string"; }

  void refuse(const std::string& what) {
    if (found_.refusal.empty()) found_.refusal = fmt::format("uses {}, which cannot be read", what);
  }

  ChunkGrid grid_in(const json& object, const char* key) const {
    ChunkGrid grid{found_.shape, lengths_in(object, key)};
    if (count_of(found_.shape) == 0) std::ranges::replace(grid.shape, 0, 1);
    if (grid.shape.size() != grid.extent.size() || claimed_count(grid.shape) > max_elements ||
        count_of(grid.shape) == 0)
      throw Failure(fmt::format("it claims the impossible shape {} for its chunks", excerpt_of(object.at(key))));
    return grid.extent.empty() ? ChunkGrid{{1}, {1}} : grid;
  }

  void read_version_2() {
    layout_.chunks = layout_.files = grid_in(document_, "chunks");
    layout_.separator = choice_in(document_, "dimension_separator", ".", "/").front();
    Encoding& encoding = layout_.encoding;
    encoding.is_swapped = found_.element.byte_order != std::endian::native;
    if (choice_in(document_, "order", "C", "F") == "F") {
      for (Index axis = std::ssize(found_.shape) - 1; axis >= 0; --axis) encoding.order.push_back(axis);
    }
    json codecs = document_.value("filters", json());
    if (!document_.at("compressor").is_null()) codecs.push_back(document_.at("compressor"));
    for (const json& codec : codecs) {
      found_.codec_names.push_back(excerpt_of(codec.at("id")));
      add_codec(encoding, {found_.codec_names.back(), codec});
    }
  }

  void read_version_3() {
    refuse_unknown_fields();
    const Extension grid = Extension::of(document_.at("chunk_grid"));
    if (grid.name != "regular") return refuse("the chunk grid " + excerpt_of(grid.name));
    layout_.chunks = layout_.files = grid_in(grid.settings, "chunk_shape");

    const Extension keys = Extension::of(document_.at("chunk_key_encoding"));
    if (keys.name == "default") {
      layout_.separator = choice_in(keys.settings, "separator", "/", ".").front();
      layout_.has_numbered_keys = !found_.shape.empty();
      layout_.key_prefix = found_.shape.empty() ? "c" : std::string{'c', layout_.separator};
    } else if (keys.name == "v2") {
      layout_.separator = choice_in(keys.settings, "separator", ".", "/").front();
    } else {
      refuse("the chunk key encoding " + excerpt_of(keys.name));
    }

    const json& codecs = document_.at("codecs");
    if (codecs.size() == 1 && Extension::of(codecs.at(0)).name == "sharding_indexed")
      return read_sharding(Extension::of(codecs.at(0)).settings);
    layout_.encoding = encoding_of(codecs, found_.shape.size(), found_.codec_names);
  }

  // The specification forbids reading an array with a field that one does not understand, unless the field allows it.
  void refuse_unknown_fields() {
    static const std::set<std::string> known{"zarr_format", "node_type",          "shape",      "data_type",
                                             "chunk_grid",  "chunk_key_encoding", "fill_value", "codecs",
                                             "attributes",  "dimension_names"};
    for (const auto& [name, value] : document_.get_ref<const json::object_t&>()) {
      const bool is_optional = value.is_object() && !value.value("must_understand", true);
      const bool is_unused = name == "storage_transformers" && value.empty();
      if (!known.contains(name) && !is_optional && !is_unused) refuse("the field " + excerpt_of(name));
    }
  }

  void read_sharding(const json& settings) {
    layout_.chunks = grid_in(settings, "chunk_shape");
    const auto divides = [](Index shard, Index chunk) { return shard % chunk == 0; };
    if (!std::ranges::equal(layout_.files.shape, layout_.chunks.shape, divides))
      throw Failure("its chunks do not divide its shards");
    layout_.encoding = encoding_of(settings.at("codecs"), found_.shape.size(), found_.codec_names);
    std::vector<std::string> index_names;
    const Encoding index = encoding_of(settings.at("index_codecs"), found_.shape.size() + 1, index_names);
    if (!index.order.empty() || !std::ranges::all_of(index.codecs, &Codec::is_checksum))
      refuse(fmt::format("{} for the index of its shards", fmt::join(index_names, ", ")));
    layout_.sharding = {index, choice_in(settings, "index_location", "end", "start") == "start"};
    found_.codec_names.push_back(fmt::format("in shards of {}", fmt::join(layout_.files.shape, " x ")));
  }

  Encoding encoding_of(const json& codecs, std::size_t axes, std::vector<std::string>& names) {
    Encoding encoding;
    bool has_bytes = false;
    for (const json& entry : codecs.get_ref<const json::array_t&>()) {
      Extension codec = Extension::of(entry);
      if (codec.name == "bytes") {
        const bool is_big = choice_in(codec.settings, "endian", "little", "big") == "big";
        encoding.is_swapped = is_big != (std::endian::native == std::endian::big);
        if (std::exchange(has_bytes, true)) throw Failure("it has the codec bytes twice");
        continue;
      }
      if (constexpr std::string_view prefix = "numcodecs."; codec.name.starts_with(prefix))
        codec.name.erase(0, prefix.size());
      names.push_back(excerpt_of(codec.name));
      if (codec.name == "transpose" && !has_bytes) {
        transpose(encoding, lengths_in(codec.settings, "order"), axes);
      } else {
        add_codec(encoding, codec);
      }
    }
    if (!has_bytes && found_.refusal.empty() && !may_be_varying_texts()) throw Failure("it lacks the codec bytes");
    // zarr-python takes the differences in the order in which the chunk happens to lie in memory.
    const bool has_delta = std::ranges::count(encoding.codecs, Codec::Kind::delta, &Codec::kind) > 0;
    if (has_delta && (!encoding.order.empty() || encoding.is_swapped))
      refuse("the codec delta with a transpose or big-endian bytes");
    return encoding;
  }

  static void transpose(Encoding& encoding, Shape order, std::size_t axes) {
    Shape usual(axes);
    std::iota(usual.begin(), usual.end(), 0);
    if (!std::ranges::is_permutation(order, usual)) throw Failure("its transpose has no order of its axes");
    for (Index& axis : order) axis = encoding.order.empty() ? axis : encoding.order[axis];
    encoding.order = order == usual ? Shape() : order;
  }

  // Whether a filter of numcodecs takes and gives the array's own type, in this machine's byte order.
  bool keeps_type(const Extension& filter) const {
    return std::ranges::all_of(std::array{"dtype", "astype"}, [&](const char* key) {
      const json name = filter.settings.value(key, json());
      const ElementType element = ElementType::of(name);
      return name.is_null() || (element.type == layout_.type && element.byte_order == std::endian::native);
    });
  }

  void add_codec(Encoding& encoding, const Extension& codec) {
    using enum Codec::Kind;
    static const std::map<std::string, Codec::Kind> kinds{
        {"zlib", zlib},    {"gzip", gzip},       {"zstd", zstd},   {"lz4", lz4},
        {"blosc", blosc},  {"shuffle", shuffle}, {"delta", delta}, {"fletcher32", fletcher32},
        {"crc32c", crc32c}};
    // These two only round the values before they are stored.
    if (codec.name == "bitround" || (codec.name == "quantize" && keeps_type(codec))) return;
    if (codec.name == text_codec && may_be_varying_texts()) return;
    if (codec.name == "sharding_indexed") return refuse("sharding_indexed within or beside other codecs");
    const auto known = kinds.find(codec.name);
    if (known == kinds.end()) return refuse("the codec " + excerpt_of(codec.name));

    Codec step{.kind = known->second, .type = layout_.type};
    if (step.kind == shuffle) {
      const json bytes = codec.settings.value("elementsize", json(found_.version == 2 ? 4 : size_of(layout_.type)));
      if (!bytes.is_number_integer()) throw Failure("its shuffle has no size of elements");
      step.element_bytes = std::max<Index>(bytes.get<Index>(), 1);
    }
    if (step.kind == delta && (!keeps_type(codec) || is_half(layout_.type) || !encoding.codecs.empty()))
      refuse("the codec delta with another type, a 16-bit float or after another codec");
    if (step.kind == crc32c && codec.settings.value("location", json()) == "start") refuse("crc32c before the values");
    if (step.compresses() && std::ranges::any_of(encoding.codecs, &Codec::compresses))
      refuse(codec.name + " after another compression");
    encoding.codecs.push_back(step);
  }

  const json& document_;
  ArrayMetadata found_;
  Layout& layout_ = found_.layout;
};

}  // namespace

ArrayMetadata ArrayMetadata::parse(const json& document) {
  try {
    return MetadataParser(document).parse();
  } catch (const json::exception& error) {
    const std::string_view text = error.what();
    throw Failure(std::string(text.substr(text.find("] ") + 2)));  // without the library's code for it
  }
}

}  // namespace shardrun::zarr
