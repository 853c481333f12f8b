#include "array/catalog.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "array/auxiliary.hpp"
#include "array/coordinates.hpp"
#include "array/file_joins.hpp"
#include "array/slice.hpp"
#include "array/stack.hpp"
#include "formats/lookup.hpp"

namespace shardrun {
namespace {

// A listed chunk takes about this much once it is packed.
constexpr Index listed_chunk_bytes = 8;

template <class Action>
auto with_stand_in(const std::string& file, const std::string& stand_in, Action action) {
  try {
    return action(stand_in);
  } catch (const Error& error) {
    throw Error(error.code(), boost::replace_all_copy(std::string(error.what()), stand_in, file));
  }
}

// Notes what joining `count` parts needs to know of this one's axes. `container` is its file, if that is open.
void summarize_axes(Part& part, Index count, const ReadOptions& options, ChunkCache& cache,
                    const Container* container = nullptr) {
  if (count == 1 || part.rows() == 0 || part.awaits_sources()) return;
  const Index most_kept = cache.limit() / 4 / Index{sizeof(long double)} / count;
  part.summary = PartAxes(part, cache, container).summarize(!options.joins_as_is, std::max<Index>(most_kept, 2));
}

// Opens the virtual sources that were left for the whole pool of openers.
PackedList<Part> with_sources_open(const PackedList<Part>& parts, const ReadOptions& options, const OpenerPool& openers,
                                   ChunkCache& cache) {
  PackedList<Part>::Builder finished;
  for (Part part : parts) {
    if (part.awaits_sources()) {
      part.open_sources(options, openers, cache);
      summarize_axes(part, parts.size(), options, cache);
    }
    finished.add(part);
  }
  return std::move(finished).finish();
}

PackedList<Part> catalog(const NamedInput& named, ReadOptions options, const OpenerPool& openers, ChunkCache& cache,
                         const Awaited& awaited) {
  const InputText& text = named.text;
  const std::vector<std::string>& files = named.files;
  std::map<std::string, std::string> stand_ins;
  for (const std::string& file : files) {
    if (!awaited.files.empty() && awaited.files.contains(plain_path(file)))
      stand_ins[file] = awaited.stand_in(file, named.is_path_pattern ? "" : text.path);
  }
  const auto look_at = [&](const std::string& file, const auto& look) {
    try {
      const auto found = stand_ins.find(file);
      return found == stand_ins.end() ? look(file) : with_stand_in(file, found->second, look);
    } catch (const AbsentDataset& cause) {
      if (files.size() == 1) throw;
      throw bad_input("{}; --skip-absent passes over the files that lack it", cause.what());
    }
  };

  // With a pattern, each file has paths of its own.
  using Paths = std::vector<std::string>;
  std::vector<std::pair<Index, std::string>> matches;
  if (named.is_path_pattern) {
    const auto expand = [&](const std::string& file) {
      return expand_paths(*open_container(file), text.path, options.skips_absent, cache);
    };
    const auto all = openers.describe_all<Paths>(std::ssize(files), [&](Index i) { return look_at(files[i], expand); });
    Index number = 0;
    for (const Paths& paths : all) {
      for (const std::string& path : paths) matches.emplace_back(number, path);
      ++number;
    }
  }

  const Index count = named.is_path_pattern ? std::ssize(matches) : std::ssize(files);
  options.inspection.most_listed_chunks = cache.limit() / 2 / listed_chunk_bytes / count;
  // With enough data sets to keep everyone busy, whoever opens a virtual one opens its sources too.
  const bool shares_sources = count < 4 * openers.ranks * openers.processes;
  // The matches of one file follow each other, and its header is parsed once for them all.
  std::pair<std::string, std::unique_ptr<Container>> opened;
  PackedList<Part> parts = openers.describe_all<Part>(count, [&](Index i) {
    const std::string& file = files[named.is_path_pattern ? matches[i].first : i];
    const std::string& path = named.is_path_pattern ? matches[i].second : text.path;
    Part part = look_at(file, [&](const std::string& name) {
      if (!opened.second || opened.first != name) opened = {name, open_container(name)};
      return shares_sources ? Part::begin(*opened.second, path, options, cache)
                            : Part::of(*opened.second, path, options, cache);
    });
    if (stand_ins.contains(file)) {
      part.file = file;
      part.stored.files = {InputFile::absent(file)};
      part.stored.chunks = {};
    } else {
      summarize_axes(part, count, options, cache, opened.second.get());
    }
    return part;
  });
  opened = {};
  if (shares_sources && std::ranges::any_of(parts, &Part::awaits_sources))
    parts = with_sources_open(parts, options, openers, cache);

  if (options.skips_absent && std::ranges::all_of(parts, &Part::is_skipped)) {
    throw bad_input("no file of {} has {}; `shardrun info` lists their data sets", text.files,
                    text.path.empty() ? "a numeric data set" : "the data set " + text.path);
  }
  if (count > 1 && !options.joins_as_is) {
    require_joinable(parts, openers, cache);
    require_same_auxiliaries(parts, openers, cache);
  }
  return parts;
}

}  // namespace

NamedInput name_input(const std::string& typed, const ReadOptions& options, const OpenerPool& openers,
                      ChunkCache& cache, const Awaited& awaited, const KnownFiles& known) {
  const std::string mine =
      openers.rank == 0 ? to_bytes(NamedInput::of(typed, options.skips_absent, awaited.files, cache, known)) : "";
  return from_bytes<NamedInput>(std::move(openers.gather(mine).front()));
}

std::shared_ptr<const Source> open_files(const NamedInput& named, ReadOptions options, const OpenerPool& openers,
                                         ChunkCache& cache, const Awaited& awaited) {
  const auto subscript = Subscript::parse(named.subscript);
  if (subscript) options.inspection.most_rows = subscript->most_rows(options.inspection.most_rows);
  auto joined = std::make_shared<const Stack>(named.name, catalog(named, options, openers, cache, awaited), cache);
  if (!subscript) return joined;
  return std::make_shared<Slice>(std::move(joined), *subscript);
}

}  // namespace shardrun
