#include "report/report.hpp"

#include <deque>

#include "core/error.hpp"
#include "report/origin.hpp"
#include "report/page.hpp"
#include "storage/file_names.hpp"
#include "storage/pending_file.hpp"

namespace shardrun::report {
namespace {

namespace fs = std::filesystem;

constexpr Index chunk_cache_bytes = Index{256} << 20;

bool is_hdf5(const std::string& file) {
  if (std::error_code absent; !fs::is_regular_file(file, absent)) return false;
  try {
    read_attributes(file);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Written write_page(const std::vector<std::string>& operands, const std::string& page, bool may_replace,
                   Figures (*figures_of)(const Result&)) {
  Written written;
  for (const std::string& operand : operands) {
    if (operand.starts_with('@')) PendingFile::protect(page, operand.substr(1));
    std::ranges::copy(expand_files(operand), std::back_inserter(written.results));
  }
  ChunkCache cache(chunk_cache_bytes, folder_of(page));
  std::deque<Result> results;
  for (const std::string& file : written.results) {
    PendingFile::protect(page, file);
    for (const fs::path& input : locations_of_inputs(results.emplace_back(file, cache)))
      PendingFile::protect(page, input);
    if (std::error_code absent; !may_replace || !fs::exists(page, absent)) continue;
    for (const fs::path& input : files_behind_inputs(results.back())) PendingFile::protect(page, input);
  }
  if (may_replace && is_hdf5(page)) throw bad_input("the output {} is an HDF5 file, which a page never replaces", page);
  PendingFile pending(page, may_replace);

  std::string sections;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Result& result = results[i];
    const Figures figures = figures_of(result);
    sections += section_html(i, result, figures);
    for (const std::string& warning : figures.warnings) written.warnings.push_back(result.file() + ": " + warning);
  }
  const std::string html = page_html(written.results, sections);
  written.bytes = std::ssize(html);
  pending.draft().write(html.data(), written.bytes, 0);
  pending.publish();
  return written;
}

}  // namespace shardrun::report
