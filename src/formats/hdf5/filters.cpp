#include "formats/hdf5/filters.hpp"

#include <fmt/format.h>
#include <lzf.h>
#include <zstd.h>

#include <boost/container/static_vector.hpp>
#include <map>

namespace shardrun::h5 {
namespace {

constexpr H5Z_filter_t lzf_id = 32000;
constexpr H5Z_filter_t zstd_id = 32015;

// Files often give no name, or a sentence.
std::string name_of(H5Z_filter_t id, std::string_view stored_name) {
  static const std::map<H5Z_filter_t, const char*> names{
      {1, "gzip"},         {2, "shuffle"},        {3, "fletcher32"}, {4, "szip"},       {5, "nbit"},
      {6, "scale-offset"}, {305, "lzo"},          {307, "bzip2"},    {lzf_id, "lzf"},   {32001, "blosc"},
      {32004, "lz4"},      {32008, "bitshuffle"}, {32013, "zfp"},    {zstd_id, "zstd"}, {32026, "blosc2"}};
  if (const auto known = names.find(id); known != names.end()) return known->second;
  return stored_name.empty() ? fmt::format("filter {}", id) : std::string(stored_name.substr(0, stored_name.find(';')));
}

// Nothing for a filter that only the library can undo.
std::optional<Codec> codec_of(const ChunkFilter& filter) {
  switch (filter.id) {
    case H5Z_FILTER_DEFLATE: return Codec{Codec::Kind::zlib};
    case zstd_id: return Codec{Codec::Kind::zstd};
    case lzf_id: return Codec{Codec::Kind::lzf};
    case H5Z_FILTER_FLETCHER32: return Codec{Codec::Kind::fletcher32};
    case H5Z_FILTER_SHUFFLE:
      return filter.parameter > 0 ? std::optional(Codec{Codec::Kind::shuffle, filter.parameter}) : std::nullopt;
    default: return {};
  }
}

bool compresses(const ChunkFilter& filter) {
  const auto codec = codec_of(filter);
  return codec && codec->compresses();
}

constexpr std::size_t largest_chunk = std::numeric_limits<std::uint32_t>::max();

// A filter that the library calls replaces the buffer and returns the decoded size, or 0 for a failure.
template <class Decompress>
std::size_t replace_buffer(void** data, std::size_t* capacity, std::size_t room, Decompress decompress) {
  if (room == 0 || room > largest_chunk) return 0;
  std::unique_ptr<void, herr_t (*)(void*)> decoded(H5allocate_memory(room, false), H5free_memory);
  const std::size_t size = decoded ? decompress(decoded.get()) : 0;
  if (size == 0 || size > room) return 0;
  H5free_memory(std::exchange(*data, decoded.release()));
  *capacity = room;
  return size;
}

std::size_t zstd_filter(unsigned, std::size_t, const unsigned*, std::size_t bytes, std::size_t* capacity, void** data) {
  const std::size_t room = ZSTD_getFrameContentSize(*data, bytes);
  return replace_buffer(data, capacity, room, [&](void* to) { return ZSTD_decompress(to, room, *data, bytes); });
}

// The stream does not give its size. The third parameter does, unless another filter has added to it.
std::size_t lzf_filter(unsigned, std::size_t count, const unsigned* parameters, std::size_t bytes,
                       std::size_t* capacity, void** data) {
  for (std::size_t room = std::max<std::size_t>(bytes, count > 2 ? parameters[2] : 0);; room *= 2) {
    errno = 0;
    const auto decompress = [&](void* to) { return lzf_decompress(*data, bytes, to, room); };
    if (const std::size_t size = replace_buffer(data, capacity, room, decompress); size > 0 || errno != E2BIG)
      return size;
  }
}

}  // namespace

ChunkFilters filters_of(hid_t creation) {
  ChunkFilters filters;
  for (int i = 0; i < check(H5Pget_nfilters(creation)); ++i) {
    std::array<char, 128> name{};
    unsigned flags = 0;
    unsigned parameter = 0;
    std::size_t parameters = 1;
    const H5Z_filter_t id =
        check(H5Pget_filter2(creation, i, &flags, &parameters, &parameter, name.size() - 1, name.data(), nullptr));
    filters.push_back({id, name_of(id, name.data()), parameter});
  }
  return filters;
}

bool is_available(const ChunkFilter& filter) { return compresses(filter) || H5Zfilter_avail(filter.id) > 0; }

void lend_filters_to_library() {
  static const std::array<H5Z_class2_t, 2> lent{
      {{.version = H5Z_CLASS_T_VERS, .id = zstd_id, .decoder_present = 1, .name = "zstd", .filter = zstd_filter},
       {.version = H5Z_CLASS_T_VERS, .id = lzf_id, .decoder_present = 1, .name = "lzf", .filter = lzf_filter}}};
  for (const H5Z_class2_t& filter : lent) {
    // Unlike H5Zfilter_avail(), this looks for no plugin.
    unsigned abilities = 0;
    if (H5Zget_filter_info(filter.id, &abilities) < 0 || (abilities & H5Z_FILTER_CONFIG_DECODE_ENABLED) == 0)
      check(H5Zregister(&filter));
  }
}

bool can_decode(const ChunkFilters& filters) {
  const auto is_known = [](const ChunkFilter& filter) { return codec_of(filter).has_value(); };
  // The size between two compressions is not recorded.
  return std::ranges::all_of(filters, is_known) && std::ranges::count_if(filters, compresses) <= 1;
}

const std::byte* decode(const ChunkFilters& filters, std::uint32_t mask, Bytes stored, Index bytes,
                        Workspace& workspace, std::byte* to) {
  boost::container::static_vector<Codec, H5Z_MAX_NFILTERS> applied;
  for (std::size_t i = 0; i < filters.size(); ++i) {
    if ((mask >> i & 1) == 0) applied.push_back(codec_of(filters[i]).value());
  }
  return decode_chunk({applied.data(), applied.size()}, stored, bytes, workspace, to);
}

}  // namespace shardrun::h5
