#include "formats/plain/plain_file.hpp"

#include "formats/listing.hpp"
#include "formats/plain/formats.hpp"
#include "storage/file_names.hpp"

namespace shardrun::plain {

std::optional<PlainFile> PlainFile::of(std::shared_ptr<const File> file) {
  const HeaderReader read_header = header_reader_for(*file);
  if (!read_header) return {};
  PlainFile opened;
  // The identity comes first, so that no change slips in between.
  opened.identity_ = InputFile::of(file->name(), *file);
  opened.variables_ = read_header(*file);
  opened.file_ = std::move(file);
  return opened;
}

Part PlainFile::part_of(const Variable& variable, const ReadOptions& options) const {
  Part part{.file = identity_.name,
            .path = variable.path,
            .shape = variable.shape,
            .is_reversed = variable.is_fortran,
            .stored = {.file = identity_.name,
                       .path = variable.path,
                       .files = {identity_},
                       .shape = variable.shape,
                       .type = variable.values.type,
                       .is_hdf5 = false,
                       .dimension_names = variable.dimension_names,
                       .plain = variable.values}};
  if (!variable.is_numeric) throw bad_input("{} is not numeric", part.name());
  if (!variable.unsupported_type.empty()) {
    throw bad_input("{} has the type {}, which cannot be read; save it as float32", part.name(),
                    variable.unsupported_type);
  }
  if (part.is_reversed) std::ranges::reverse(part.stored.shape);
  part.stored.dimension_names.resize(part.shape.size());
  if (variable.read_conventions) part.stored.conventions = variable.read_conventions(part.name());
  part.settle_packing(options);
  return part;
}

Part PlainFile::part_at(const std::string& path, const ReadOptions& options) const {
  const std::string& file = identity_.name;
  std::vector<std::string> offered;
  for (const Variable& variable : variables_) {
    if (variable.path == path) return part_of(variable, options);
    if (variable.is_numeric) offered.push_back(variable.path);
  }
  if (path.empty() && offered.size() == 1) return part_at(offered.front(), options);

  const std::string offer = "its numeric data sets are: " + name_list(offered);
  const auto is_member = [&](const Variable& variable) { return variable.path.starts_with(path + '#'); };
  if (std::ranges::any_of(variables_, is_member))
    throw bad_input("{}:{} needs a numeric #member; {}", file, path, offer);
  if (options.skips_absent && (!path.empty() || offered.empty()))
    return {.file = file, .path = path, .shape = {0}, .is_skipped = true, .stored = {.files = {identity_}}};
  if (!path.empty()) throw AbsentDataset(fmt::format("{} has no data set {}; {}", file, path, offer));
  throw bad_input("name a data set, as in {}, or several to put them side by side; {}",
                  shell_word(file + ":" + (offered.empty() ? "/path" : offered.back())), offer);
}

}  // namespace shardrun::plain
