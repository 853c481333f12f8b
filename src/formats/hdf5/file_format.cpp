#include "formats/hdf5/file_format.hpp"

#include <bit>
#include <deque>
#include <ranges>
#include <set>

namespace shardrun::h5 {
namespace {

constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

Failure damaged() { return Failure("its metadata is damaged"); }

// How the messages of an object header are laid out.
struct HeaderStyle {
  bool is_first_version;
  Index kind_bytes;
  Index bytes_after_flags;
};

}  // namespace

std::string_view Fields::bytes(Index count) {
  if (count < 0 || count > left()) throw damaged();
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::string_view Fields::text() {
  const std::string_view taken = bytes(static_cast<Index>(rest_.find('\0')));
  bytes(1);
  return taken;
}

Index Fields::number_or_unlimited(Index width) {
  if (width > left() || rest_.substr(0, width).find_first_not_of('\xff') != std::string_view::npos)
    return number(width);
  bytes(width);
  return no_index;
}

Index Fields::number(Index width) {
  const std::string_view field = bytes(width);
  Index value = 0;
  for (const unsigned char byte : field | std::views::reverse) {
    if (value > max_elements / 256) throw damaged();
    value = value << 8 | byte;
  }
  return value;
}

std::optional<Superblock> Superblock::of(const File& file) {
  std::array<char, 16> start{};
  const Index file_bytes = file.size();
  // A user block may come first. Its size is a power of two.
  for (Index base = 0; base + std::ssize(start) <= file_bytes; base = std::max<Index>(2 * base, 512)) {
    file.read(start.data(), std::ssize(start), base);
    Fields fields({start.data(), start.size()});
    if (fields.bytes(std::ssize(signature)) != signature) continue;
    const Index version = fields.number(1);
    if (version < 2) fields.bytes(4);
    Superblock found{.base = base, .address_bytes = fields.number(1), .length_bytes = fields.number(1)};
    const Index flags = version >= 3 ? fields.number(1) : 0;
    found.is_open_for_writing = (flags & 1) != 0;
    found.is_open_for_swmr = (flags & 4) != 0;
    return found;
  }
  return {};
}

std::string FormatReader::read(Index address, Index bytes) const {
  if (bytes < 0 || superblock_.base + address + bytes > file_bytes_) throw damaged();
  std::string content(bytes, '\0');
  file_.read(content.data(), bytes, superblock_.base + address);
  return content;
}

std::string FormatReader::read_up_to(Index address, Index bytes) const {
  if (address < 0 || address > file_bytes_) throw damaged();
  return read(address, std::min(bytes, file_bytes_ - superblock_.base - address));
}

std::optional<Message> FormatReader::find_message(Index address, std::initializer_list<MessageKind> kinds) const {
  constexpr Index usual_header_bytes = 1024;
  constexpr Index longest_block = Index{1} << 28;
  const std::string start = read_up_to(address, usual_header_bytes);
  Fields fields(start);
  HeaderStyle style{.is_first_version = !start.starts_with("OHDR"), .kind_bytes = 2, .bytes_after_flags = 3};
  Index first_bytes = 0;
  if (style.is_first_version) {
    if (fields.bytes(8).front() != 1) throw damaged();
    first_bytes = fields.number(4);
    fields.bytes(4);
  } else {
    fields.bytes(5);
    const Index flags = fields.number(1);
    const bool has_times = (flags & 0x20) != 0;
    const bool has_attribute_limits = (flags & 0x10) != 0;
    const bool has_creation_order = (flags & 0x04) != 0;
    fields.bytes((has_times ? 16 : 0) + (has_attribute_limits ? 4 : 0));
    first_bytes = fields.number(Index{1} << (flags & 3));
    style.kind_bytes = 1;
    style.bytes_after_flags = has_creation_order ? 2 : 0;
  }

  std::deque<Range> blocks{Range{0, first_bytes}.shifted(address + std::ssize(start) - fields.left())};
  for (std::set<Index> seen; !blocks.empty(); blocks.pop_front()) {
    if (!seen.insert(blocks.front().begin).second || blocks.front().size() > longest_block) throw damaged();
    const Range within = blocks.front().shifted(-address);
    const bool is_read = within.begin >= 0 && within.size() >= 0 && within.end <= std::ssize(start);
    const std::string block =
        is_read ? start.substr(within.begin, within.size()) : read(blocks.front().begin, within.size());
    for (Fields messages(block); messages.left() >= style.kind_bytes + 3 + style.bytes_after_flags;) {
      const auto kind = static_cast<MessageKind>(std::min<Index>(messages.number(style.kind_bytes), 255));
      const Index size = messages.number(2);
      const bool is_shared = (messages.number(1) & 2) != 0;
      messages.bytes(style.bytes_after_flags);
      const std::string_view bytes = messages.bytes(size);
      if (std::ranges::count(kinds, kind) > 0) return Message{kind, is_shared, std::string(bytes)};
      if (kind != MessageKind::continuation) continue;
      Fields next(bytes);
      const Index begin = next.number(superblock_.address_bytes);
      const Index margin = style.is_first_version ? 0 : 4;  // a signature before the messages, and a checksum after
      blocks.push_back({begin + margin, begin + next.number(superblock_.length_bytes) - margin});
    }
  }
  return {};
}

std::string FormatReader::heap_object(Index collection_address, Index number) const {
  // The collection and each of its objects start with eight bytes and a length, padded to a multiple of eight.
  const Index header_bytes = round_up(8 + superblock_.length_bytes, 8);
  const std::string header = read(collection_address, header_bytes);
  Fields collection(header);
  if (!collection.bytes(8).starts_with("GCOL")) throw damaged();
  const Index end = collection_address + collection.number(superblock_.length_bytes);
  for (Index address = collection_address + header_bytes; address + header_bytes <= end;) {
    const std::string object_header = read(address, header_bytes);
    Fields object(object_header);
    const Index own_number = object.number(2);
    object.bytes(6);
    const Index size = object.number(superblock_.length_bytes);
    if (own_number == 0) break;  // free space, which comes last
    if (own_number == number) return read(address + header_bytes, size);
    address += header_bytes + round_up(size, 8);
  }
  throw damaged();
}

Shape FormatReader::extent_in(const Message& dataspace) const {
  constexpr Index null_space = 2;
  Fields fields(dataspace.bytes);
  const Index version = fields.number(1);
  Shape extent(fields.number(1));
  if (version > 2 || extent.size() > H5S_MAX_RANK) throw damaged();
  fields.bytes(version == 1 ? 6 : 1);
  if (version == 2 && fields.number(1) == null_space) return {0};
  for (Index& length : extent) length = fields.number(superblock_.length_bytes);
  return extent;
}

std::uint32_t metadata_checksum(std::string_view bytes) {
  std::array<std::uint32_t, 3> state{};
  state.fill(0xdeadbeef + static_cast<std::uint32_t>(bytes.size()));
  while (!bytes.empty()) {
    const std::size_t taken = std::min<std::size_t>(bytes.size(), 12);
    for (std::size_t i = 0; i < taken; ++i)
      state[i / 4] += std::uint32_t{static_cast<unsigned char>(bytes[i])} << (8 * (i % 4));
    bytes.remove_prefix(taken);
    std::size_t turn = 0;
    if (bytes.empty()) {
      for (const int rotation : {14, 11, 25, 16, 4, 14, 24}) {
        const std::uint32_t other = state[(turn + 1) % 3];
        std::uint32_t& word = state[(turn++ + 2) % 3];
        word = (word ^ other) - std::rotl(other, rotation);
      }
      break;
    }
    for (const int rotation : {4, 6, 8, 16, 19, 4}) {
      std::uint32_t& other = state[(turn + 2) % 3];
      state[turn % 3] = (state[turn % 3] - other) ^ std::rotl(other, rotation);
      other += state[++turn % 3];
    }
  }
  return state[2];
}

}  // namespace shardrun::h5
