// A libFuzzer target for every format of `import`. The first two bytes choose the options, and the rest is the file.
#include "formats/text/import.hpp"

namespace shardrun::importing {
namespace {

// Aborts unless the writes fill the declared array.
class CheckingSink : public Sink {
 public:
  void declare(const Description& description) override {
    value_bytes_ = size_of(description.type);
    unwritten_ = count_of(description.shape);
    bytes_.resize(unwritten_ * value_bytes_);
  }
  void write(const Region& region, const void* values) override {
    region.for_each_run([&](Range run, Index offset) {
      std::memcpy(bytes_.data() + run.begin * value_bytes_, static_cast<const char*>(values) + offset * value_bytes_,
                  run.size() * value_bytes_);
    });
    unwritten_ -= region.size();
  }
  void note(const std::string&) override {}
  void finish() const {
    if (unwritten_ != 0) std::abort();
  }

 private:
  Index value_bytes_ = 0;
  Index unwritten_ = -1;
  std::vector<char> bytes_;
};

Request request_of(unsigned first, unsigned second) {
  Request request{.scratch_folder = std::filesystem::temp_directory_path()};
  if (first % 16 < type_names.size()) request.dtype = static_cast<Type>(first % 16);
  if ((first & 16) != 0) request.columns.push_back({1, no_index});
  if ((first & 32) != 0) request.columns.push_back({0, 2});
  if (first >> 6 == 3) request.options.format = Format::rodinia;
  if ((second & 1) != 0) request.options.decimal = (second & 2) != 0 ? ',' : '.';
  if ((second & 4) != 0) request.options.has_header = (second & 8) != 0;
  if ((second & 16) != 0) request.options.delimiter = (second & 32) != 0 ? blank : ';';
  if ((second & 64) != 0) request.options.comment = std::string{'%'};
  request.options.skip_lines = second >> 7;
  return request;
}

}  // namespace
}  // namespace shardrun::importing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardrun::importing;
  if (size < 3) return 0;
  std::string file(data + 2, data + size);
  try {
    Source source(fmemopen(file.data(), file.size(), "rb"), "input");
    CheckingSink sink;
    convert(source, request_of(data[0], data[1]), sink);
    sink.finish();
  } catch (const shardrun::Error& error) {
    if (error.code() != shardrun::Exit::bad_input) throw;
  }
  return 0;
}
