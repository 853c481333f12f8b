#include "storage/codecs.hpp"

#include <blosc.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>

#include <boost/endian/conversion.hpp>
#include <memory>
#include <ranges>

#include "kernels/cpu/simd.hpp"
#include "storage/checksums.hpp"
#include "storage/failure.hpp"

namespace shardrun {
namespace {

template <class Context, class Free>
auto owned(Context* context, Free free) {
  if (context == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Context, Free>(context, free);
}

template <int Width>
void interleave(const std::byte* __restrict from, Index count, std::byte* __restrict to) {
  for (Index i = 0; i < count; ++i) {
    for (int plane = 0; plane < Width; ++plane) to[i * Width + plane] = from[plane * count + i];
  }
}

// Records and arrays, in squares that stay in the core's cache.
void interleave(const std::byte* __restrict from, Index count, Index width, std::byte* __restrict to) {
  constexpr Index side = 64;
  for (Index first = 0; first < count; first += side) {
    const Index last = std::min(count, first + side);
    for (Index plane = 0; plane < width; ++plane) {
      for (Index i = first; i < last; ++i) to[i * width + plane] = from[plane * count + i];
    }
  }
}

Failure wrong_size(std::span<std::byte> to) {
  return Failure(fmt::format("it does not decode to {} bytes", to.size()));
}

// Each of these returns how many bytes it has written. `decompress` is libdeflate's function for one of the two
// wrappers of a deflate stream.
std::size_t inflate(decltype(libdeflate_zlib_decompress) decompress, Bytes from, std::span<std::byte> to) {
  thread_local const auto context = owned(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::size_t bytes = 0;
  const auto result = decompress(context.get(), from.data(), from.size(), to.data(), to.size(), &bytes);
  if (result == LIBDEFLATE_BAD_DATA) throw Failure("its gzip stream is damaged");
  if (result != LIBDEFLATE_SUCCESS) throw wrong_size(to);
  return bytes;
}

std::size_t decompress_zstd(Bytes from, std::span<std::byte> to) {
  thread_local const auto context = owned(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const std::size_t result = ZSTD_decompressDCtx(context.get(), to.data(), to.size(), from.data(), from.size());
  if (ZSTD_isError(result) != 0)
    throw Failure(fmt::format("its zstd stream is damaged: {}", ZSTD_getErrorName(result)));
  return result;
}

std::size_t decompress_lzf(Bytes from, std::span<std::byte> to) {
  if (from.empty() || lzf_decompress(from.data(), from.size(), to.data(), to.size()) != to.size())
    throw Failure(fmt::format("its lzf stream does not decode to {} bytes", to.size()));
  return to.size();
}

std::size_t decompress_lz4(Bytes from, std::span<std::byte> to) {
  constexpr int size_bytes = 4;
  if (from.size() < size_bytes || std::max(from.size(), to.size()) > std::numeric_limits<int>::max())
    throw wrong_size(to);
  const Index bytes = boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(from.data()));
  if (bytes > std::ssize(to)) throw wrong_size(to);
  const int decoded =
      LZ4_decompress_safe(reinterpret_cast<const char*>(from.data()) + size_bytes, reinterpret_cast<char*>(to.data()),
                          static_cast<int>(from.size()) - size_bytes, static_cast<int>(to.size()));
  if (decoded != bytes) throw Failure("its lz4 stream is damaged");
  return bytes;
}

std::size_t decompress_blosc(Bytes from, std::span<std::byte> to) {
  std::size_t bytes = 0;
  if (blosc_cbuffer_validate(from.data(), from.size(), &bytes) != 0)
    throw Failure("its blosc stream is truncated, or has a damaged header");
  if (bytes > to.size()) throw wrong_size(to);
  if (blosc_decompress_ctx(from.data(), to.data(), to.size(), /*numinternalthreads=*/1) != static_cast<Index>(bytes))
    throw Failure("its blosc stream is damaged");
  return bytes;
}

// Integers wrap around, as they did when the differences were taken.
void add_up_differences(Bytes from, Type type, std::byte* to) {
  with_type(type, [&]<class T>(T) {
    using Sum = std::conditional_t<is_float_v<T> && !is_half_v<T>, T, Bits<T>>;
    Sum sum{};
    const std::size_t bytes = size_of(type);
    for (std::size_t at = 0; at + bytes <= from.size(); at += bytes) {
      Sum step{};
      std::memcpy(&step, &from[at], sizeof step);
      sum = at == 0 ? step : static_cast<Sum>(sum + step);
      std::memcpy(to + at, &sum, sizeof sum);
    }
  });
}

void unshuffle(Bytes from, Index element_bytes, std::byte* to) {
  const Index count = std::ssize(from) / element_bytes;
  cpu::with_simd([=, planes = from.data()](auto) {
    switch (element_bytes) {
      case 1: return interleave<1>(planes, count, to);
      case 2: return interleave<2>(planes, count, to);
      case 4: return interleave<4>(planes, count, to);
      case 8: return interleave<8>(planes, count, to);
      default: return interleave(planes, count, element_bytes, to);
    }
  });
  std::ranges::copy(from.subspan(count * element_bytes), to + count * element_bytes);
}

// Returns the bytes before the checksum.
Bytes verify(const Codec& checksum, Bytes from) {
  if (std::ssize(from) < Codec::checksum_bytes) throw Failure("it is too short for its checksum");
  const Bytes data = from.first(from.size() - Codec::checksum_bytes);
  const auto matches = checksum.kind == Codec::Kind::crc32c ? matches_crc32c : matches_fletcher32;
  if (!matches(data, reinterpret_cast<const unsigned char*>(from.data() + data.size())))
    throw Failure("its checksum is wrong");
  return data;
}

// Returns how much of `to` it has filled.
std::size_t undo(const Codec& codec, Bytes from, std::span<std::byte> to) {
  using enum Codec::Kind;
  switch (codec.kind) {
    case zlib: return inflate(libdeflate_zlib_decompress, from, to);
    case gzip: return inflate(libdeflate_gzip_decompress, from, to);
    case zstd: return decompress_zstd(from, to);
    case lzf: return decompress_lzf(from, to);
    case lz4: return decompress_lz4(from, to);
    case blosc: return decompress_blosc(from, to);
    case delta: add_up_differences(from, codec.type, to.data()); break;
    default: unshuffle(from, codec.element_bytes, to.data());
  }
  return from.size();
}

}  // namespace

const std::byte* decode_chunk(std::span<const Codec> codecs, Bytes stored, Index bytes, Workspace& workspace,
                              std::byte* to) {
  Bytes data = stored;
  while (!codecs.empty()) {
    const Codec& codec = codecs.back();
    codecs = codecs.first(codecs.size() - 1);
    if (codec.is_checksum()) {
      data = verify(codec, data);
      continue;
    }
    const Index checksums = std::ranges::count_if(codecs, &Codec::is_checksum);
    const Index size = codec.compresses() ? bytes + checksums * Codec::checksum_bytes : std::ssize(data);
    const bool is_last = codecs.empty() && to != nullptr && size == bytes;
    const std::span<std::byte> result = is_last ? std::span(to, size) : workspace.next(size);
    if (undo(codec, data, result) != result.size()) throw wrong_size(result);
    data = result;
  }
  if (std::ssize(data) != bytes) throw Failure(fmt::format("it holds {} bytes instead of {}", data.size(), bytes));
  if (to == nullptr || to == data.data()) return data.data();
  std::ranges::copy(data, to);
  return to;
}

Bytes decode_up_to(std::span<const Codec> codecs, Bytes stored, Index most_bytes, Workspace& workspace) {
  for (const Codec& codec : std::views::reverse(codecs)) {
    if (codec.is_checksum()) {
      stored = verify(codec, stored);
      continue;
    }
    const std::span<std::byte> room = workspace.next(codec.compresses() ? most_bytes : std::ssize(stored));
    stored = room.first(undo(codec, stored, room));
  }
  return stored;
}

}  // namespace shardrun
