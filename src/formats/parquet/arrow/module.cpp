// The entry point of the Parquet module.
#include "formats/parquet/arrow/assembly.hpp"
#include "formats/parquet/arrow/footer.hpp"

namespace shardrun::parquet {
namespace {

class ArrowDecoder final : public Decoder {
 public:
  std::unique_ptr<Footer> read_footer(ReadBytes read, Index file_bytes) const override {
    return parse_footer(std::move(read), file_bytes);
  }

  void walk(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
            const PageVisitor& visit) const override {
    try {
      walk_pages(read, column, chunk, start, visit);
    } catch (...) {
      rethrow_as_failure("a page");
    }
  }

  void decode(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
              const Destination& to) const override {
    try {
      assemble(read, column, chunk, start, to, [](PageStart) { return true; });
    } catch (...) {
      rethrow_as_failure("a page");
    }
  }
};

}  // namespace
}  // namespace shardrun::parquet

const shardrun::parquet::Decoder* shardrun_parquet_decoder_2() {
  static const shardrun::parquet::ArrowDecoder decoder;
  return &decoder;
}
