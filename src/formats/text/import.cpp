#include "formats/text/import.hpp"

#include "formats/plain/npy.hpp"
#include "formats/text/array.hpp"
#include "formats/text/text.hpp"

namespace shardrun::importing {
namespace {

void refuse_other_formats(Source& source) {
  static constexpr std::pair<std::string_view, std::string_view> known[]{
      {"\x89HDF", "an HDF5 file, which the other commands read as it is"},
      {"MATLAB 7.3 MAT", "an HDF5 file from MATLAB, which the other commands read as it is"},
      {"CDF\x01", "a netCDF-3 file, which the other commands read as it is"},
      {"CDF\x02", "a netCDF-3 file, which the other commands read as it is"},
      {"CDF\x05", "a netCDF-3 file, which the other commands read as it is"},
      {"PK\x03\x04", "a zip archive; unzip an .npz and import one .npy, or save a spreadsheet as CSV"},
      {"\x1f\x8b", "compressed with gzip; pipe it through zcat into `shardrun import -`"},
      {plain::npy_magic, "a .npy file, not text; leave out --format"}};
  for (const auto& [magic, what] : known) {
    if (source.starts_with(magic)) throw bad_input("{} is {}", source.name(), what);
  }
}

}  // namespace

void convert(Source& source, const Request& request, Sink& sink) {
  const Format format = request.options.format;
  if (format == Format::rodinia) return copy_array(source, read_rodinia_header(source), request, sink);
  if (format != Format::text && source.starts_with(plain::npy_magic))
    return copy_array(source, read_npy_header(source), request, sink);
  refuse_other_formats(source);
  if (format == Format::npy) throw bad_input("{} is not a .npy file", source.name());
  convert_text(source, request, sink);
}

}  // namespace shardrun::importing
