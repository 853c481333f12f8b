// The filters through which a data set's chunks were written.
#pragma once

#include "formats/chunked_array.hpp"
#include "formats/hdf5/hdf5.hpp"
#include "storage/codecs.hpp"
#include "storage/workspace.hpp"

namespace shardrun::h5 {

ChunkFilters filters_of(hid_t creation);

// Whether the library has it, or finds a plugin.
bool is_available(const ChunkFilter& filter);

// Lets the library read zstd and lzf. Debian has no plugin for the one, and one that does not load for the other.
// A filter that the calling program has registered stays, since these cannot write.
void lend_filters_to_library();

bool can_decode(const ChunkFilters& filters);

// decode_chunk() for the filters that the mask does not skip.
const std::byte* decode(const ChunkFilters& filters, std::uint32_t mask, Bytes stored, Index bytes,
                        Workspace& workspace, std::byte* to);

}  // namespace shardrun::h5
