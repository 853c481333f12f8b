#include "array/catalog.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "formats/lookup.hpp"

namespace shardrun {
namespace {

// A listed chunk takes about this much once it is packed.
constexpr Index listed_chunk_bytes = 8;

Part describe_stand_in(const std::string& file, const std::string& stand_in,
                       const std::function<Part(const std::string&)>& describe) {
  try {
    Part part = describe(stand_in);
    part.file = file;
    part.stored.files = {InputFile::absent(file)};
    part.stored.chunks = {};
    return part;
  } catch (const Error& error) {
    throw Error(error.code(), boost::replace_all_copy(std::string(error.what()), stand_in, file));
  }
}

// Opens the virtual sources that were left for the whole pool of openers.
PackedList<Part> with_sources_open(const PackedList<Part>& parts, const ReadOptions& options, const OpenerPool& openers,
                                   ChunkCache& cache) {
  PackedList<Part>::Builder finished;
  for (Part part : parts) {
    if (part.awaits_sources()) part.open_sources(options, openers, cache);
    finished.add(part);
  }
  return std::move(finished).finish();
}

}  // namespace

PackedList<Part> catalog(const InputText& text, ReadOptions options, const OpenerPool& openers, ChunkCache& cache,
                         const Awaited& awaited) {
  // One rank's view of the folder counts, since files may come and go.
  const auto files = from_bytes<std::vector<std::string>>(
      std::move(openers.gather(openers.rank == 0 ? to_bytes(expand_files(text.files, awaited.files)) : "").front()));
  std::map<std::string, std::string> stand_ins;
  for (const std::string& file : files) {
    if (!awaited.files.empty() && awaited.files.contains(plain_path(file)))
      stand_ins[file] = awaited.stand_in(file, text.path);
  }
  options.inspection.most_listed_chunks = cache.limit() / 2 / listed_chunk_bytes / std::ssize(files);
  // With enough files to keep everyone busy, whoever opens a virtual data set opens its sources too.
  const bool shares_sources = std::ssize(files) < 4 * openers.ranks * openers.processes;

  const auto open = [&](const std::string& file) {
    try {
      return shares_sources ? Part::begin(*open_container(file), text.path, options, cache)
                            : Part::of(file, text.path, options, cache);
    } catch (const AbsentDataset& cause) {
      if (files.size() == 1) throw;
      throw bad_input("{}; --skip-absent passes over the files that lack it", cause.what());
    }
  };
  PackedList<Part> parts = openers.describe_all<Part>(std::ssize(files), [&](Index i) {
    const auto found = stand_ins.find(files[i]);
    return found == stand_ins.end() ? open(files[i]) : describe_stand_in(files[i], found->second, open);
  });
  if (shares_sources && std::ranges::any_of(parts, &Part::awaits_sources))
    parts = with_sources_open(parts, options, openers, cache);

  if (options.skips_absent && std::ranges::all_of(parts, &Part::is_skipped)) {
    throw bad_input("no file of {} has {}; `shardrun info` lists their data sets", text.files,
                    text.path.empty() ? "a numeric data set" : "the data set " + text.path);
  }
  return parts;
}

}  // namespace shardrun
