#include "storage/packed_list.hpp"

#include <zstd.h>

namespace shardrun {

// Both calls can fail only for want of memory, since the pages never leave the program.

std::string compress_page(const std::string& bytes) {
  std::string room(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size = ZSTD_compress(room.data(), room.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  return room.substr(0, size);
}

std::string decompress_page(const std::string& page) {
  std::string bytes(ZSTD_getFrameContentSize(page.data(), page.size()), '\0');
  if (ZSTD_isError(ZSTD_decompress(bytes.data(), bytes.size(), page.data(), page.size())) != 0) throw std::bad_alloc();
  return bytes;
}

}  // namespace shardrun
