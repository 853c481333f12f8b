#include "formats/parquet/column_reader.hpp"

namespace shardrun::parquet {
namespace {

// Steps are multiples of this, so that similar columns can reuse each other's buffers.
constexpr Index step_unit = 1 << 15;
constexpr Index least_step_bytes = 1 << 19;
constexpr Index most_bytes_for_dictionary = 1 << 22;

// The index joins pages up to this fraction of a step.
constexpr Index entries_per_step = 8;

Index estimate_page_bytes(const Column& column) {
  double bytes = 0;
  for (const ColumnChunk& chunk : column.chunks) {
    const double share = static_cast<double>(column.page_elements) / static_cast<double>(chunk.elements.size());
    bytes = std::max(bytes, std::min(share, 1.0) * static_cast<double>(chunk.uncompressed_bytes));
  }
  return static_cast<Index>(std::min(bytes, 0x1p31));
}

// Each piece decodes the dictionary anew. Where that overflowed and most pages are plain, only the first pieces need
// it.
Index bytes_to_repay_dictionary(const Column& column) {
  Index bytes = 0;
  for (const ColumnChunk& chunk : column.chunks) {
    const bool is_mostly_plain = chunk.uncompressed_bytes / 3 > chunk.entries / 4 * size_of(column.type);
    const Index dictionary = std::min(chunk.dictionary_bytes, most_bytes_for_dictionary);
    bytes = std::max(bytes, is_mostly_plain ? dictionary + dictionary / 4 : 16 * dictionary);
  }
  return std::min(bytes, most_bytes_for_dictionary);
}

}  // namespace

Index usual_step(const Column& column) {
  const Index for_pages = column.page_elements + 2 * column.page_elements / entries_per_step;
  const Index bytes = std::max(least_step_bytes, bytes_to_repay_dictionary(column));
  return round_up(std::max(for_pages, bytes / size_of(column.type)), step_unit);
}

ColumnReader::ColumnReader(const Decoder& decoder, Column column, std::string name, Index cache_bytes)
    : decoder_(decoder),
      column_(std::move(column)),
      name_(std::move(name)),
      elements_(count_of(column_.shape)),
      element_bytes_(size_of(column_.type) + (column_.may_have_nulls ? 1 : 0)),
      page_bytes_(estimate_page_bytes(column_)),
      // A page is decompressed whole for each piece of it, so pieces far smaller than that would save nothing.
      step_(std::min(usual_step(column_),
                     round_up(1 + std::max(cache_bytes / 8, page_bytes_ / 2) / element_bytes_, step_unit))),
      flags_offset_(std::min(2 * step_, elements_) * size_of(column_.type)),
      index_(decoder, column_, step_ / entries_per_step) {}

Index ColumnReader::cut(const ReadBytes& file, Index number) const {
  const Index element = number * step_;
  if (element == 0 || element >= elements_) return std::min(element, elements_);
  const Index next_start = index_.find(file, element - 1).end_element;
  return next_start < element + step_ ? next_start : element;
}

void ColumnReader::decode(const ReadBytes& file, Range elements, std::byte* to) const {
  const Destination destination{elements, to, column_.may_have_nulls ? to + flags_offset_ : nullptr};
  for (Index element = elements.begin; element < elements.end;) {
    const PageIndex::Pages pages = index_.find(file, element);
    decoder_.decode(file, column_, pages.chunk, pages.start, destination);
    element = pages.chunk.elements.end;
  }
}

void ColumnReader::read(const ReadBytes& file, ChunkCache& cache, Content content, const Region& region,
                        void* to) const {
  const Index bytes = content == Content::values ? size_of(column_.type) : 1;
  const Index offset = content == Content::values ? 0 : flags_offset_;
  const Region runs = region.is_one_run() ? Region{region.first, 1, region.size(), region.size()} : region;
  std::vector<ChunkPart> parts;
  for (Index done = 0; done < runs.size();) {
    const Index element = runs.element(done);
    const Index number = element / step_ - (element < cut(file, element / step_) ? 1 : 0);
    const Range held = piece(file, number);
    const Index run = std::min(runs.columns - done % runs.columns, held.end - element);
    const Index count =
        run < runs.columns ? 1 : std::min((runs.size() - done) / run, (held.end - element - run) / runs.stride + 1);
    StridedCopy copy = StridedCopy::of_runs(static_cast<std::byte*>(to) + done * bytes, run * bytes,
                                            {count, runs.stride * bytes, run * bytes});
    copy.from = offset + (element - held.begin) * bytes;
    parts.push_back({number, std::move(copy)});
    done += count * run;
  }
  cache.read({.name = name_,
              .count = ceil_div(elements_, step_),
              .bytes = std::min(2 * step_, elements_) * element_bytes_,
              .stage_bytes = std::max(page_bytes_, least_step_bytes),
              .useful_bytes = [&](Index number) { return piece(file, number).size() * element_bytes_; },
              .decode = [&](Index number, Workspace&, std::byte* place) { decode(file, piece(file, number), place); }},
             parts, 1);
}

}  // namespace shardrun::parquet
