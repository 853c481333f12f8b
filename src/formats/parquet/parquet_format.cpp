#include "formats/parquet/parquet_format.hpp"

#include "core/bytes.hpp"
#include "core/printable.hpp"
#include "formats/lookup.hpp"
#include "formats/parquet/column_reader.hpp"
#include "storage/failure.hpp"

namespace shardrun::parquet {
namespace {

ReadBytes bytes_of(std::shared_ptr<const File> file) {
  return [file = std::move(file)](void* to, Index bytes, Index offset) { file->read(to, bytes, offset); };
}

// A tensor is stored as one list.
Shape shape_of(const Field& field, const Column& column) {
  Shape shape = column.shape;
  if (field.tensor_shape.empty()) return shape;
  shape.pop_back();
  shape.insert(shape.end(), field.tensor_shape.begin(), field.tensor_shape.end());
  return shape;
}

class ParquetFile final : public Container {
 public:
  explicit ParquetFile(const std::shared_ptr<const File>& file)
      : identity_(InputFile::of(file->name(), *file)), footer_(naming_failures(file->name(), [&] {
          return load_decoder(file->name()).read_footer(bytes_of(file), identity_.bytes);
        })) {}

  std::vector<Listed> list() const override {
    std::vector<Listed> all;
    for (const std::string& path : numeric_paths()) {
      Listed& listed = all.emplace_back(Listed{.path = path});
      try {
        const Index number = *find(path);
        const Column column = footer_->column(number);
        listed = {.path = path,
                  .shape = shape_of(footer_->fields()[number], column),
                  .type_name = std::string(name_of(column.type)),
                  .layout = fmt::format("{} row group{}", column.chunks.size(), column.chunks.size() == 1 ? "" : "s"),
                  .filters = column.codecs};
      } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): describe() gives the cause
      }
    }
    return all;
  }

  std::vector<std::string> names_in(const std::string& group) const override {
    std::vector<std::string> paths(footer_->fields().size());
    std::ranges::transform(footer_->fields(), paths.begin(), &Field::path);
    return names_below(group, paths);
  }

  DescribedArray describe(const ArrayRequest& request, ChunkCache&) const override {
    if (const auto field = find(request.path)) return describe(*field);
    const auto only = Offer{.file = identity_.name, .paths = numeric_paths()}.resolve(request);
    return only ? describe(*find(*only)) : DescribedArray::skipped(identity_.name, request.path, {identity_});
  }

 private:
  std::vector<std::string> numeric_paths() const {
    std::vector<std::string> paths;
    for (const Field& field : footer_->fields()) {
      if (field.unsupported_type.empty()) paths.push_back(field.path);
    }
    return paths;
  }

  std::optional<Index> find(const std::string& path) const {
    const std::vector<Field>& fields = footer_->fields();
    const auto found = std::ranges::find(fields, path, &Field::path);
    return found == fields.end() ? std::nullopt : std::optional(found - fields.begin());
  }

  DescribedArray describe(Index number) const {
    const Field& field = footer_->fields()[number];
    StoredArray stored{.format = std::string(parquet_format().name()),
                       .file = identity_.name,
                       .path = field.path,
                       .files = {identity_}};
    if (!field.unsupported_type.empty()) {
      throw bad_input("{} is not numeric: it has the type {}; cast it to an integer or float type", stored.name(),
                      printable_line(field.unsupported_type));
    }
    if (field.is_permuted) {
      throw bad_input("{} holds tensors with permuted axes; write them from an array in C order", stored.name());
    }
    if (std::ranges::count(footer_->fields(), field.path, &Field::path) > 1)
      throw bad_input("{} has several columns named {}", stored.file, printable_line(field.path));
    const Column column = naming_failures(stored.name(), [&] { return footer_->column(number); });
    const Index width = std::max<Index>(columns_of(column.shape), 1);
    stored.shape = shape_of(field, column);
    stored.type = column.type;
    stored.chunks = {.rows = std::min(ceil_div(usual_step(column), width), rows_of(column.shape)), .span = width};
    stored.conventions.is_boolean = column.is_boolean;
    stored.details = to_bytes(column);
    auto array = DescribedArray::of(stored);
    if (column.may_have_nulls) {
      stored.type = Type::u8;
      stored.holds_null_flags = true;
      array.mask = std::move(stored);
    }
    return array;
  }

  InputFile identity_;  // taken before the footer is read, so that no change slips in between
  std::unique_ptr<Footer> footer_;
};

class ParquetFormat final : public InputFormat {
 public:
  std::string_view name() const override { return "parquet"; }

  std::unique_ptr<Container> open(const Specimen& specimen) const override {
    if (specimen.start.starts_with("PAR1") || specimen.start.starts_with("PARE"))
      return std::make_unique<ParquetFile>(specimen.file);
    if (!specimen.name.ends_with(".parquet")) return nullptr;
    if (!specimen.file)
      throw bad_input("{0} is a folder; name its files, as in '{0}/*.parquet:/COLUMN'", specimen.name);
    throw bad_input("{} is not a Parquet file: it does not start with PAR1", specimen.name);
  }

  ArrayReader reader(const StoredArray& array, ChunkCache& cache) const override {
    const InputFile& file = array.files.front();
    const std::string key = fmt::format("{}:{} {} {} {}", file.path, array.path, file.bytes, file.modified_nanoseconds,
                                        file.sample_checksum);
    const Decoder& decoder = load_decoder(array.file);
    // The index of its pages is kept while the file is closed, as it often is between scattered reads.
    const auto column = std::static_pointer_cast<const ColumnReader>(
        cache.indexes.get(static_cast<Index>(std::hash<std::string>()(key)), [&] {
          return std::make_shared<ColumnReader>(decoder, from_bytes<Column>(array.details), key, cache.limit());
        }));
    const auto content = array.holds_null_flags ? ColumnReader::Content::null_flags : ColumnReader::Content::values;
    return [=, &cache, name = array.name(), read = bytes_of(file.open())](const Region& region, void* to) {
      naming_failures(name, [&] { column->read(read, cache, content, region, to); });
    };
  }
};

}  // namespace
}  // namespace shardrun::parquet

const shardrun::InputFormat& shardrun::parquet_format() {
  static const parquet::ParquetFormat format;
  return format;
}
