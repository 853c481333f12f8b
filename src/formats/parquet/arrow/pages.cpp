#include "formats/parquet/arrow/pages.hpp"

#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <parquet/column_page.h>

#include "storage/failure.hpp"

namespace shardrun::parquet {
namespace {

// Arrow's default allocator keeps freed memory, which --memory could not account for.
arrow::MemoryPool* pool() { return arrow::system_memory_pool(); }

}  // namespace

class ChunkStream final : public arrow::io::InputStream {
 public:
  // Arrow skips a page by reading it. With `is_skimming`, it is then handed a buffer that has only a size.
  ChunkStream(const ReadBytes& read, Range bytes, bool is_skimming = false)
      : read_(read), rest_(bytes), is_skimming_(is_skimming) {}

  bool is_skimming() const { return is_skimming_; }
  void hide_further_pages() { has_pages_ = false; }

  // Arrow peeks only at headers.
  Index last_header() const { return last_header_; }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return rest_.begin; }

  // Arrow asks for 16 KiB, and doubles that until the header parses. A header of numbers takes some dozens of bytes.
  arrow::Result<std::string_view> Peek(std::int64_t bytes) override {
    last_header_ = rest_.begin;
    header_.resize(has_pages_ ? std::min(bytes / 64, rest_.size()) : 0);
    read_(header_.data(), std::ssize(header_), rest_.begin);
    return std::string_view(header_);
  }

  arrow::Result<std::int64_t> Read(std::int64_t bytes, void* to) override {
    read_(to, bytes, take(bytes));
    return bytes;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t bytes) override {
    const Index offset = take(bytes);
    if (is_skimming_) return std::make_shared<arrow::Buffer>(nullptr, bytes);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(bytes, pool()));
    read_(buffer->mutable_data(), bytes, offset);
    return buffer;
  }

 private:
  Index take(Index bytes) {
    if (bytes > rest_.size()) throw Failure("a page reaches beyond the end of its column chunk");
    return std::exchange(rest_.begin, rest_.begin + bytes);
  }

  const ReadBytes& read_;
  Range rest_;
  bool is_skimming_;
  bool has_pages_ = true;
  Index last_header_ = 0;
  std::string header_;
};

namespace {

pq::Type::type physical_type(Type type) {
  if (type == Type::f16) return pq::Type::FIXED_LEN_BYTE_ARRAY;
  if (is_float(type)) return type == Type::f32 ? pq::Type::FLOAT : pq::Type::DOUBLE;
  return size_of(type) == 8 ? pq::Type::INT64 : pq::Type::INT32;
}

pq::ColumnDescriptor descriptor_of(const Column& column) {
  const auto physical = column.is_boolean ? pq::Type::BOOLEAN : physical_type(column.type);
  return {pq::schema::PrimitiveNode::Make("values", pq::Repetition::OPTIONAL, physical, pq::ConvertedType::NONE, 2),
          static_cast<std::int16_t>(column.is_repeated.size()),
          static_cast<std::int16_t>(std::ranges::count(column.is_repeated, true))};
}

std::unique_ptr<pq::PageReader> open_pages(std::shared_ptr<ChunkStream> stream, const pq::ColumnDescriptor& descriptor,
                                           int codec, bool is_always_compressed) {
  pq::ReaderProperties properties(pool());
  properties.set_page_checksum_verification(!stream->is_skimming());
  return pq::PageReader::Open(std::move(stream), no_index, static_cast<arrow::Compression::type>(codec), properties,
                              descriptor, is_always_compressed);
}

template <class To, class From>
To narrowed(From value) {
  return static_cast<To>(value);
}

template <class To>
To narrowed(pq::FixedLenByteArray value) {
  return static_cast<To>(value.ptr[0] | value.ptr[1] << 8);
}

}  // namespace

void walk_headers(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
                  const Decoder::PageVisitor& visit) {
  const auto stream = std::make_shared<ChunkStream>(read, Range{start.offset, chunk.bytes.end}, true);
  const pq::ColumnDescriptor descriptor = descriptor_of(column);
  // Only the dictionary gets past the filter, and without a codec it is left untouched.
  const auto pages = open_pages(stream, descriptor, arrow::Compression::UNCOMPRESSED, false);
  Index element = start.element;
  bool is_done = false;
  pages->set_data_page_filter([&](const pq::DataPageStats& page) {
    if (page.num_values > chunk.elements.end - element)
      throw Failure("its pages hold more values than its footer says");
    is_done = !visit({stream->last_header(), element}) || (element += page.num_values) == chunk.elements.end;
    if (is_done) stream->hide_further_pages();
    return true;
  });
  while (pages->NextPage()) {
  }
  if (!is_done) throw Failure("its pages hold fewer values than its footer says");
}

// Hands Arrow the pages from an offset on, and the dictionary from the start of the chunk once a page needs it.
class EntryReader::Pages final : public pq::PageReader {
 public:
  Pages(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, const pq::ColumnDescriptor& descriptor,
        Index offset)
      : read_(read),
        column_(column),
        chunk_(chunk),
        descriptor_(descriptor),
        stream_(std::make_shared<ChunkStream>(read, Range{offset, chunk.bytes.end})),
        pages_(open_pages(stream_, descriptor, chunk.codec, column.is_always_compressed)) {}

  Index offset() const { return stream_->last_header(); }
  Index entries() const { return entries_; }

  std::shared_ptr<pq::Page> NextPage() override {
    if (waiting_) return std::exchange(waiting_, nullptr);
    while (auto page = pages_->NextPage()) {
      if (page->type() == pq::PageType::DICTIONARY_PAGE) {
        has_dictionary_ = true;
        return page;
      }
      const auto& data = static_cast<const pq::DataPage&>(*page);  // NOLINT(*-static-cast-downcast): no others come
      // Earlier versions of Arrow take a codec that they do not know for none.
      if (chunk_.codec == arrow::Compression::UNCOMPRESSED && data.size() != data.uncompressed_size())
        throw Failure("a page is damaged, or compressed with an unknown codec");
      entries_ = data.num_values();
      if (entries_ == 0) continue;
      const bool needs_dictionary =
          data.encoding() == pq::Encoding::RLE_DICTIONARY || data.encoding() == pq::Encoding::PLAIN_DICTIONARY;
      if (!needs_dictionary || std::exchange(has_dictionary_, true)) return page;
      waiting_ = std::move(page);
      return read_dictionary();
    }
    return nullptr;
  }

  void set_max_page_header_size(std::uint32_t) override {}

 private:
  std::shared_ptr<pq::Page> read_dictionary() const {
    auto page = open_pages(std::make_shared<ChunkStream>(read_, chunk_.bytes), descriptor_, chunk_.codec,
                           column_.is_always_compressed)
                    ->NextPage();
    if (!page || page->type() != pq::PageType::DICTIONARY_PAGE) throw Failure("its dictionary page is missing");
    return page;
  }

  const ReadBytes& read_;
  const Column& column_;
  const ColumnChunk& chunk_;
  const pq::ColumnDescriptor& descriptor_;
  std::shared_ptr<ChunkStream> stream_;
  std::unique_ptr<pq::PageReader> pages_;
  std::shared_ptr<pq::Page> waiting_;
  bool has_dictionary_ = false;
  Index entries_ = 0;
};

EntryReader::EntryReader(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, Index offset)
    : type_(column.type),
      descriptor_(descriptor_of(column)),
      pages_(new Pages(read, column, chunk, descriptor_, offset)),
      reader_(pq::ColumnReader::Make(&descriptor_, std::unique_ptr<pq::PageReader>(pages_), pool())) {}

bool EntryReader::next_page() {
  left_ = reader_->HasNext() ? pages_->entries() : 0;
  return left_ > 0;
}

Index EntryReader::page_offset() const { return pages_->offset(); }

template <class Physical, class To>
Index EntryReader::read_as(Index entries, To* to) {
  using From = Physical::c_type;
  const auto read_batch = [&](From* values) {
    auto& reader = static_cast<pq::TypedColumnReader<Physical>&>(*reader_);  // NOLINT(*-static-cast-downcast)
    std::int64_t count = 0;
    if (reader.ReadBatch(entries, definitions_.data(), repetitions_.data(), values, &count) != entries)
      throw Failure("a page holds fewer values than its header says");
    left_ -= entries;
    return count;
  };
  if constexpr (std::is_same_v<From, To>) {
    return read_batch(to);
  } else {
    std::array<From, most_entries> stored;
    const Index count = read_batch(stored.data());
    std::transform(stored.begin(), stored.begin() + count, to, [](From value) { return narrowed<To>(value); });
    return count;
  }
}

Index EntryReader::read(Index entries, void* values) {
  switch (descriptor_.physical_type()) {
    case pq::Type::BOOLEAN: return read_as<pq::BooleanType>(entries, static_cast<bool*>(values));
    case pq::Type::INT64: return read_as<pq::Int64Type>(entries, static_cast<std::int64_t*>(values));
    case pq::Type::FLOAT: return read_as<pq::FloatType>(entries, static_cast<float*>(values));
    case pq::Type::DOUBLE: return read_as<pq::DoubleType>(entries, static_cast<double*>(values));
    case pq::Type::FIXED_LEN_BYTE_ARRAY: return read_as<pq::FLBAType>(entries, static_cast<std::uint16_t*>(values));
    default:
      if (size_of(type_) == 1) return read_as<pq::Int32Type>(entries, static_cast<std::uint8_t*>(values));
      if (size_of(type_) == 2) return read_as<pq::Int32Type>(entries, static_cast<std::uint16_t*>(values));
      return read_as<pq::Int32Type>(entries, static_cast<std::int32_t*>(values));
  }
}

}  // namespace shardrun::parquet
