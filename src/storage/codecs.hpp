// Undoes the compression, rearrangement and checksums of chunks. Threads may call at once.
#pragma once

#include <vector>

#include "kernels/types.hpp"
#include "storage/workspace.hpp"

namespace shardrun {

using Bytes = std::span<const std::byte>;

// One step by which a chunk was encoded.
struct Codec {
  // The compressions come first, and the checksums last. lz4 is one block after its decoded size, as in numcodecs.
  enum class Kind : std::uint8_t { zlib, gzip, zstd, lzf, lz4, blosc, shuffle, delta, fletcher32, crc32c };

  static constexpr Index checksum_bytes = 4;

  Kind kind = Kind::zlib;
  Index element_bytes = 1;  // for shuffle
  Type type = Type::u8;     // for delta, in this machine's byte order

  bool compresses() const { return kind <= Kind::blosc; }
  bool is_checksum() const { return kind >= Kind::fletcher32; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(kind, element_bytes, type);
  }
};

// The codecs are in the order of writing, and at most one compresses, since no size between two would be known.
// Turns the stored bytes, which lie in `workspace`, into `bytes` decoded ones: at `to`, or if that is null in
// `workspace` again. Damage throws a Failure.
const std::byte* decode_chunk(std::span<const Codec> codecs, Bytes stored, Index bytes, Workspace& workspace,
                              std::byte* to);
// The same for a chunk whose size is not known, and may be up to `most_bytes`.
Bytes decode_up_to(std::span<const Codec> codecs, Bytes stored, Index most_bytes, Workspace& workspace);

}  // namespace shardrun
