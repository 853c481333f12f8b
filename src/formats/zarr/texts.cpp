#include "formats/zarr/texts.hpp"

#include <boost/endian/conversion.hpp>

#include "formats/zarr/chunk_files.hpp"
#include "storage/failure.hpp"
#include "storage/packed_list.hpp"

namespace shardrun::zarr {
namespace {

// A chunk has the count of its texts, and then the length and the bytes of each.
void split_texts(Bytes chunk, std::span<std::string> texts) {
  const auto take = [&](std::size_t bytes) {
    if (bytes > chunk.size()) throw Failure("its texts are cut short");
    return std::exchange(chunk, chunk.subspan(bytes)).first(bytes);
  };
  const auto take_number = [&] {
    return boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(take(4).data()));
  };
  if (take_number() < texts.size()) throw Failure("it has too few texts");
  for (std::string& text : texts) {
    const Bytes letters = take(take_number());
    text.assign(reinterpret_cast<const char*>(letters.data()), letters.size());
  }
}

}  // namespace

std::vector<std::string> read_varying_texts(const StoredArray& array) {
  const auto layout = from_bytes<Layout>(array.details);
  std::vector<std::string> texts(array.shape.front());
  Index room = 64 * most_labels;
  Workspace workspace;
  try {
    for (Index chunk = 0; chunk < layout.chunks.count(); ++chunk) {
      const ChunkPlace place = place_of(layout, chunk);
      const File file = array.files.back().open_below(key_of(layout, place.file));
      if (!file) continue;
      const auto bytes = layout.sharding ? ShardIndex(layout, file).find(place.slot) : Range{0, file.size()};
      if (!bytes) continue;
      if (bytes->size() > room) return {};
      const auto stored = workspace.next(bytes->size());
      file.read(stored.data(), bytes->size(), bytes->begin);
      const Bytes decoded = decode_up_to(layout.encoding.codecs, stored, room, workspace);
      room -= std::ssize(decoded);
      const Box box = layout.chunks.box_of(chunk);
      split_texts(decoded, std::span(texts).subspan(box.start.front(), box.count.front()));
    }
  } catch (const Failure&) {
    // The data can be read without the names of its indices.
    return {};
  }
  return texts;
}

}  // namespace shardrun::zarr
