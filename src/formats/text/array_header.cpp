#include <boost/endian/conversion.hpp>

#include "formats/plain/npy.hpp"
#include "formats/text/array.hpp"

namespace shardrun::importing {
namespace {

std::string read_exactly(Source& source, Index bytes) {
  std::string text = source.read(bytes);
  if (std::ssize(text) < bytes) throw plain::truncated_header(source.name());
  return text;
}

Index read_int32(Source& source) {
  return boost::endian::load_little_s32(reinterpret_cast<const unsigned char*>(read_exactly(source, 4).data()));
}

}  // namespace

ArrayHeader read_npy_header(Source& source) {
  const plain::NpyHeader header =
      plain::read_npy_header(source.name(), [&](Index bytes) { return read_exactly(source, bytes); });
  if (header.is_structured) {
    throw bad_input("{} holds a structured type; the other commands read its members in place, as FILE:{}#MEMBER",
                    source.name(), plain::unnamed_path);
  }
  const plain::NpyField& element = header.fields.front();
  return {*element.type, header.shape, element.is_swapped, header.is_fortran};
}

ArrayHeader read_rodinia_header(Source& source) {
  const Shape shape{read_int32(source), read_int32(source)};
  plain::check_shape(source.name(), shape);
  return {Type::f32, shape, plain::is_big_endian_host};
}

}  // namespace shardrun::importing
