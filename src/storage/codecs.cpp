#include "storage/codecs.hpp"

#include <fmt/format.h>
#include <libdeflate.h>
#include <lzf.h>
#include <zstd.h>

#include <boost/endian/conversion.hpp>
#include <memory>

#include "kernels/cpu/simd.hpp"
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

}  // namespace

void inflate(Bytes from, std::span<std::byte> to) {
  thread_local const auto context = owned(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  const auto result =
      libdeflate_zlib_decompress(context.get(), from.data(), from.size(), to.data(), to.size(), nullptr);
  if (result == LIBDEFLATE_BAD_DATA) throw Failure("its gzip stream is damaged");
  if (result != LIBDEFLATE_SUCCESS) throw Failure(fmt::format("it does not decode to {} bytes", to.size()));
}

void decompress_zstd(Bytes from, std::span<std::byte> to) {
  thread_local const auto context = owned(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const std::size_t result = ZSTD_decompressDCtx(context.get(), to.data(), to.size(), from.data(), from.size());
  if (ZSTD_isError(result) != 0)
    throw Failure(fmt::format("its zstd stream is damaged: {}", ZSTD_getErrorName(result)));
  if (result != to.size()) throw Failure(fmt::format("it does not decode to {} bytes", to.size()));
}

void decompress_lzf(Bytes from, std::span<std::byte> to) {
  if (from.empty() || lzf_decompress(from.data(), from.size(), to.data(), to.size()) != to.size())
    throw Failure(fmt::format("its lzf stream does not decode to {} bytes", to.size()));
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

Bytes verify_fletcher32(Bytes from) {
  if (std::ssize(from) < checksum_bytes) throw Failure("it is too short for its checksum");
  const Bytes data = from.first(from.size() - checksum_bytes);
  const auto* bytes = reinterpret_cast<const unsigned char*>(from.data());
  constexpr std::uint64_t modulus = 65535;
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  const auto add = [&](std::uint64_t words, std::uint64_t plain, std::uint64_t weighted) {
    sum_of_sums = (sum_of_sums + words * sum + weighted) % modulus;
    sum = (sum + plain) % modulus;
  };
  cpu::with_simd([&](auto) {
    constexpr Index block_words = 256;  // whose weighted sum fits 32 bits
    for (Index first = 0; first < std::ssize(data) / 2; first += block_words) {
      const auto words = static_cast<int>(std::min(block_words, std::ssize(data) / 2 - first));
      const unsigned char* block = bytes + 2 * first;
      std::uint32_t plain = 0;
      std::uint32_t weighted = 0;
      for (int i = 0; i < words; ++i) {
        const std::uint32_t word = (block[2 * i] << 8) | block[2 * i + 1];
        plain += word;
        weighted += (words - i) * word;
      }
      add(words, plain, weighted);
    }
  });
  if (data.size() % 2 == 1) add(1, bytes[data.size() - 1] << 8, bytes[data.size() - 1] << 8);

  const auto matches = [&](auto load) {
    return load(bytes + data.size()) % modulus == sum && load(bytes + data.size() + 2) % modulus == sum_of_sums;
  };
  // HDF5 before 1.6.3 wrote each half in the other byte order.
  if (!matches(boost::endian::load_little_u16) && !matches(boost::endian::load_big_u16))
    throw Failure("its checksum is wrong");
  return data;
}

}  // namespace shardrun
