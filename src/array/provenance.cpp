#include "array/provenance.hpp"

#include "array/joins.hpp"

namespace shardrun {
namespace {

struct RowsByPart {
  std::vector<std::string> names;
  std::vector<Index> rows;
  Index total = 0;
  bool skips = false;

  explicit RowsByPart(const Source& source) {
    source.for_each_part([&](const Part& part) {
      names.push_back(part.name());
      rows.push_back(part.rows());
      total += part.rows();
      skips |= part.is_skipped;
    });
  }
};

}  // namespace

void for_each_file(const Source& source, const FileVisitor& visit) {
  source.for_each_part([&](const Part& part) { part.for_each_file(visit); });
}

void for_each_named_file(const Source& source, const std::function<void(const std::string&, Index)>& visit) {
  source.for_each_part([&](const Part& part) { visit(part.file, part.rows()); });
}

std::set<std::string> linked_files_of(const Source& source) {
  std::set<std::string> paths;
  source.for_each_part([&](const Part& part) {
    part.for_each_file([&](const InputFile& file) {
      if (file.path != part.stored.files.front().path) paths.insert(file.path);
    });
  });
  return paths;
}

void require_same_files_skipped(const Source& one, const Source& other) {
  if (&one == &other) return;
  const RowsByPart left(one);
  const RowsByPart right(other);
  if (!(left.skips || right.skips) || left.rows.size() != right.rows.size() || left.total != right.total ||
      left.rows == right.rows)
    return;
  const std::size_t part = std::ranges::mismatch(left.rows, right.rows).in1 - left.rows.begin();
  throw bad_input(
      "with --skip-absent, the rows of {} and {} would not line up: {} has {} and {} has {}; leave out the "
      "files that lack either",
      one.name(), other.name(), left.names[part], left.rows[part], right.names[part], right.rows[part]);
}

void RowsInEachFile::add(const Source& source) {
  std::vector<std::string> files;
  std::vector<Index> rows;
  std::string paths;
  Index total = 0;
  source.for_each_part([&](const Part& part) {
    // A pattern gives several data sets of one file in a row.
    if (files.empty() || files.back() != part.file) {
      files.push_back(part.file);
      rows.push_back(0);
      paths += part.stored.files.front().path + '\n';
    }
    rows.back() += part.rows();
    total += part.rows();
  });
  if (files.size() < 2) return;
  const Seen& first =
      seen_.try_emplace(digest_of(paths + fmt::to_string(total)), Seen{source.name(), rows}).first->second;
  const auto [theirs, mine] = std::ranges::mismatch(first.rows, rows);
  if (mine == rows.end()) return;
  throw disagreement("data sets in the same files",
                     fmt::format("the rows of each file, but in {}, {} has {} and {} has {}",
                                 files[mine - rows.begin()], first.name, *theirs, source.name(), *mine));
}

}  // namespace shardrun
