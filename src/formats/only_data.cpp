#include "formats/only_data.hpp"

#include <set>

#include "formats/lookup.hpp"

namespace shardrun {
namespace {

// One array has fewer coordinates than this, so a file with more arrays is not searched.
constexpr std::size_t most_described_arrays = 100;

std::vector<std::string> data_among(const Container& container, std::vector<std::string> paths, ChunkCache& cache) {
  if (paths.size() > most_described_arrays) return paths;
  std::set<std::string> others;
  for (const std::string& path : paths) {
    try {
      const StoredArray array = container.describe({.path = path, .inspection = {0, 0}}, cache).stored;
      for (const StoredAxis& axis : container.axes(array, cache)) others.insert(axis.coordinate);
      for (const auto* names : {&array.conventions.auxiliaries, &array.conventions.companions}) {
        for (const std::string& name : *names) others.insert(path_beside(path, name));
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it names no others, and may itself be the one meant
    }
  }
  std::erase_if(paths, [&](const std::string& path) { return others.contains(path); });
  return paths;
}

}  // namespace

std::string path_beside(const std::string& path, const std::string& name) {
  return (std::filesystem::path(path).parent_path() / name).lexically_normal();
}

DescribedArray describe_data(const Container& container, ArrayRequest request, ChunkCache& cache) {
  try {
    return container.describe(request, cache);
  } catch (const AmbiguousDataset& several) {
    const auto data = data_among(container, several.paths, cache);
    if (data.size() != 1) throw;
    request.path = data.front();
  }
  return container.describe(request, cache);
}

}  // namespace shardrun
