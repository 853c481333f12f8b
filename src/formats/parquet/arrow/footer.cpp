#include "formats/parquet/arrow/footer.hpp"

#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/extension_type.h>
#include <arrow/io/memory.h>
#include <arrow/type_traits.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/statistics.h>

#include <boost/endian/conversion.hpp>

#include "core/box.hpp"
#include "core/printable.hpp"
#include "formats/parquet/arrow/assembly.hpp"
#include "formats/parquet/arrow/pages.hpp"

namespace shardrun::parquet {
namespace {

constexpr Index magic_bytes = 4;
constexpr Index trailer_bytes = 8;  // the footer's length, and the magic again
constexpr int sampled_pages = 8;

Failure encrypted() { return Failure("it is encrypted; write a copy without encryption"); }

std::optional<Type> number_type(const arrow::DataType& type) {
  if (type.id() == arrow::Type::BOOL || type.id() == arrow::Type::NA) return Type::u8;
  if (arrow::is_floating(type.id())) return sized(Type::f16, type.byte_width());
  if (!arrow::is_integer(type.id())) return {};
  return sized(arrow::is_signed_integer(type.id()) ? Type::i8 : Type::u8, type.byte_width());
}

const arrow::DataType& storage_type(const arrow::Field& field) {
  const auto* extension = dynamic_cast<const arrow::ExtensionType*>(field.type().get());
  return extension == nullptr ? *field.type() : *extension->storage_type();
}

class ArrowFooter final : public Footer {
 public:
  ArrowFooter(ReadBytes read, Index data_end, std::shared_ptr<pq::FileMetaData> metadata)
      : read_(std::move(read)), data_end_(data_end), metadata_(std::move(metadata)) {
    pq::arrow::SchemaManifest manifest;
    PARQUET_THROW_NOT_OK(pq::arrow::SchemaManifest::Make(metadata_->schema(), metadata_->key_value_metadata(),
                                                         pq::ArrowReaderProperties(), &manifest));
    for (const auto& field : manifest.schema_fields) add_fields(field, "/" + field.field->name(), {});
  }

  const std::vector<Field>& fields() const override { return fields_; }

  Column column(Index field) const override {
    try {
      return read_column(leaves_[field]);
    } catch (...) {
      rethrow_as_failure("its footer or a page");
    }
  }

 private:
  struct Leaf {
    int index = 0;
    Type type = Type::f64;
    Shape lengths;  // of the lists around it; 0 where the schema does not fix one
  };

  void add_fields(const pq::arrow::SchemaField& node, const std::string& path, Shape lengths) {
    const arrow::DataType& type = storage_type(*node.field);
    if (type.id() == arrow::Type::STRUCT) {
      for (const auto& child : node.children) add_fields(child, path + "/" + child.field->name(), lengths);
    } else if (node.children.size() == 1 && type.id() != arrow::Type::MAP) {
      const auto* fixed = dynamic_cast<const arrow::FixedSizeListType*>(&type);
      lengths.push_back(fixed == nullptr ? 0 : fixed->list_size());
      const std::size_t axes = lengths.size();
      add_fields(node.children.front(), path, std::move(lengths));
      const auto* tensor = dynamic_cast<const arrow::extension::FixedShapeTensorType*>(node.field->type().get());
      if (tensor == nullptr || !node.children.front().is_leaf() ||
          std::cmp_greater(axes + tensor->ndim(), most_array_axes))
        return;
      fields_.back().tensor_shape.assign(tensor->shape().begin(), tensor->shape().end());
      fields_.back().is_permuted = !std::ranges::is_sorted(tensor->permutation());
    } else {
      const auto number = node.is_leaf() ? number_type(type) : std::nullopt;
      fields_.push_back({.path = path, .unsupported_type = number ? "" : type.ToString()});
      leaves_.push_back({node.column_index, number.value_or(Type::u8), std::move(lengths)});
    }
  }

  Column read_column(const Leaf& leaf) const {
    const pq::ColumnDescriptor& descriptor = *metadata_->schema()->Column(leaf.index);
    Column column{.type = leaf.type,
                  .is_boolean = descriptor.physical_type() == pq::Type::BOOLEAN,
                  .shape = {0},
                  .is_always_compressed =
                      metadata_->writer_version().VersionLt(pq::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION())};
    column.shape.insert(column.shape.end(), leaf.lengths.begin(), leaf.lengths.end());
    for (const pq::schema::Node* node = descriptor.schema_node().get(); node->parent() != nullptr;
         node = node->parent()) {
      if (!node->is_required()) column.is_repeated.insert(column.is_repeated.begin(), node->is_repeated());
    }
    if (std::ssize(column.shape) > most_array_axes || descriptor.max_repetition_level() != std::ssize(leaf.lengths))
      throw Failure("its lists are nested in a way that is not supported");

    for (int group = 0; group < metadata_->num_row_groups(); ++group)
      add_chunk(*metadata_->RowGroup(group), leaf.index, column);
    if (rows_of(column.shape) != metadata_->num_rows()) {
      throw Failure(fmt::format("its footer claims {} rows, but its row groups have {}", metadata_->num_rows(),
                                rows_of(column.shape)));
    }
    measure_lists(read_, column);
    if (claimed_count(column.shape) > max_elements) throw Failure("its footer claims an impossible number of values");
    count_elements(column);
    sample_pages(column);
    return column;
  }

  // Until the lists have been measured, the chunk's `elements` are rows.
  void add_chunk(const pq::RowGroupMetaData& group, int index, Column& column) const {
    const Index rows = group.num_rows();
    if (rows == 0) return;
    if (rows < 0 || rows > max_elements - rows_of(column.shape))
      throw Failure("its footer claims an impossible number of rows");
    const auto chunk = chunk_of(group, index);
    if (!chunk->file_path().empty()) throw Failure("its values are in other files; name those instead");
    if (chunk->num_values() < rows || (column.shape.size() == 1 && chunk->num_values() > rows))
      throw Failure(fmt::format("its footer claims {} values for {} rows", chunk->num_values(), rows));

    Index start = chunk->data_page_offset();
    if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
      start = std::min(start, chunk->dictionary_page_offset());
    const Index bytes = chunk->total_compressed_size();
    if (start < magic_bytes || bytes <= 0 || bytes > data_end_ - start) {
      throw Failure(fmt::format("its footer claims {} bytes from offset {} on, but its data ends at {}", bytes, start,
                                data_end_));
    }
    note_codec(*chunk, column);
    const auto statistics = chunk->is_stats_set() ? chunk->statistics() : nullptr;
    const bool counts_no_nulls = statistics && statistics->HasNullCount() && statistics->null_count() == 0;
    column.may_have_nulls |= !counts_no_nulls;
    column.chunks.push_back({.bytes = {start, start + bytes},
                             .elements = Range{0, rows}.shifted(rows_of(column.shape)),
                             .entries = chunk->num_values(),
                             .uncompressed_bytes = chunk->total_uncompressed_size(),
                             .dictionary_bytes = std::min(chunk->data_page_offset() - start, bytes),
                             .codec = chunk->compression()});
    column.shape.front() += rows;
  }

  // Under a footer in plain text, some columns may be encrypted and others not.
  std::unique_ptr<pq::ColumnChunkMetaData> chunk_of(const pq::RowGroupMetaData& group, int index) const {
    try {
      if (auto chunk = group.ColumnChunk(index); !chunk->crypto_metadata()) return chunk;
    } catch (const pq::ParquetException&) {
      if (!metadata_->is_encryption_algorithm_set()) throw;
    }
    throw encrypted();
  }

  static void note_codec(const pq::ColumnChunkMetaData& chunk, Column& column) {
    arrow::Compression::type codec{};
    try {
      codec = chunk.compression();
    } catch (const pq::ParquetException& error) {
      throw Failure(fmt::format("it is compressed with an unknown codec ({})", error.what()));
    }
    const std::string name = arrow::util::Codec::GetCodecAsString(codec);
    if (!arrow::util::Codec::IsAvailable(codec))
      throw Failure(
          fmt::format("it is compressed with {}, which is not supported; write it with zstd or snappy", name));
    if (codec != arrow::Compression::UNCOMPRESSED && std::ranges::find(column.codecs, name) == column.codecs.end())
      column.codecs.push_back(name);
  }

  void count_elements(Column& column) const {
    const Index width = columns_of(column.shape);
    for (ColumnChunk& chunk : column.chunks)
      chunk.elements = {chunk.elements.begin * width, chunk.elements.end * width};
    for (const ColumnChunk& chunk : column.chunks) {
      // Only null lists explain too few entries. Otherwise the walk looks for the row to blame, before any work is
      // done.
      const bool is_suspect = chunk.entries > chunk.elements.size() || !column.may_have_nulls;
      column.may_have_nulls |= !chunk.has_entry_per_element();
      if (is_suspect && !chunk.has_entry_per_element())
        walk_pages(read_, column, chunk, {chunk.bytes.begin, chunk.elements.begin}, [](PageStart) { return true; });
    }
    column.may_have_nulls &= std::ranges::count(column.is_repeated, false) > 0;
  }

  void sample_pages(Column& column) const {
    if (column.chunks.empty()) return;
    const ColumnChunk& chunk = *std::ranges::max_element(column.chunks, {}, &ColumnChunk::entries);
    std::vector<Index> starts;
    walk_pages(read_, column, chunk, {chunk.bytes.begin, chunk.elements.begin}, [&](PageStart page) {
      starts.push_back(page.element);
      return starts.size() <= sampled_pages;
    });
    if (starts.size() <= sampled_pages) starts.push_back(chunk.elements.end);
    for (std::size_t i = 1; i < starts.size(); ++i)
      column.page_elements = std::max(column.page_elements, starts[i] - starts[i - 1]);
  }

  ReadBytes read_;
  Index data_end_;
  std::shared_ptr<pq::FileMetaData> metadata_;
  std::vector<Field> fields_;
  std::vector<Leaf> leaves_;  // one for each field
};

}  // namespace

std::unique_ptr<Footer> parse_footer(ReadBytes read, Index file_bytes) {
  std::string tail(trailer_bytes, '\0');
  if (file_bytes >= magic_bytes + trailer_bytes) read(tail.data(), trailer_bytes, file_bytes - trailer_bytes);
  if (tail.ends_with("PARE")) throw encrypted();
  if (!tail.ends_with("PAR1")) throw Failure("it has no Parquet footer, so it is truncated or still being written");
  const Index footer_bytes = boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(tail.data()));
  const Index data_end = file_bytes - trailer_bytes - footer_bytes;
  if (data_end < magic_bytes)
    throw Failure(fmt::format("its footer claims {} bytes, but the file has only {}", footer_bytes, file_bytes));
  tail.resize(footer_bytes + trailer_bytes);
  read(tail.data(), std::ssize(tail), data_end);
  try {
    auto metadata =
        pq::ReadMetaData(std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(tail))));
    return std::make_unique<ArrowFooter>(std::move(read), data_end, std::move(metadata));
  } catch (...) {
    rethrow_as_failure("its footer");
  }
}

void rethrow_as_failure(std::string_view damaged_part) {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const Failure&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    throw Failure(fmt::format("{} is damaged: {}", damaged_part, printable_line(cause.substr(0, cause.find('\n')))));
  }
}

}  // namespace shardrun::parquet
