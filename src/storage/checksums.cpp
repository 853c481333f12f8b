#include "storage/checksums.hpp"

#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>

#include "kernels/cpu/simd.hpp"
#include "kernels/portable.hpp"

namespace shardrun {
namespace {

#ifdef __x86_64__
[[gnu::target("sse4.2")]] std::uint32_t crc32c_in_hardware(const unsigned char* bytes, std::size_t count) {
  std::uint64_t sum = 0xffff'ffff;
  std::size_t i = 0;
  for (; i + 8 <= count; i += 8) sum = __builtin_ia32_crc32di(sum, boost::endian::load_little_u64(bytes + i));
  for (; i < count; ++i) sum = __builtin_ia32_crc32qi(sum, bytes[i]);
  return ~sum;
}
#endif

}  // namespace

bool matches_fletcher32(std::span<const std::byte> data, const unsigned char* stored) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(data.data());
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
    return load(stored) % modulus == sum && load(stored + 2) % modulus == sum_of_sums;
  };
  // HDF5 before 1.6.3 wrote each half in the other byte order.
  return matches(boost::endian::load_little_u16) || matches(boost::endian::load_big_u16);
}

bool matches_crc32c(std::span<const std::byte> data, const unsigned char* stored) {
  const std::uint32_t expected = boost::endian::load_little_u32(stored);
#ifdef __x86_64__
  // Every processor with AVX2 has the instruction, which is twenty times as fast as the table.
  if (cpu::vector_bytes() >= 32)
    return crc32c_in_hardware(reinterpret_cast<const unsigned char*>(data.data()), data.size()) == expected;
#endif
  return boost::crc<32, 0x1edc'6f41, 0xffff'ffff, 0xffff'ffff, true, true>(data.data(), data.size()) == expected;
}

}  // namespace shardrun
