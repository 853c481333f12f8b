#include "io/plain_array.hpp"

#include <boost/endian/conversion.hpp>

#include "kernels/cpu/simd.hpp"

namespace shardrun {

void PlainArray::read(const File& opened, const Region& region, void* to) const {
  const Index bytes = size_of(type);
  region.for_each_run([&](Range run, Index at) {
    opened.read(static_cast<std::byte*>(to) + at * bytes, run.size() * bytes, offset + run.begin * bytes);
  });
  if (is_swapped) swap_bytes(to, region.size(), type);
}

void swap_bytes(void* data, Index count, Type type) {
  with_type(type, [&]<class T>(T) {
    auto* words = static_cast<Bits<T>*>(data);
    cpu::with_simd([=](auto) {
      for (Index i = 0; i < count; ++i) boost::endian::endian_reverse_inplace(words[i]);
    });
  });
}

}  // namespace shardrun
