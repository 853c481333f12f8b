#include "ops/common/context.hpp"

#include <fmt/ranges.h>

#include "array/auxiliary.hpp"
#include "array/expression/neighbours.hpp"
#include "array/joins.hpp"

namespace shardrun {
namespace {

// An unquoted glob becomes several bare names, and would put files side by side that were meant to be joined by rows.
void require_paths(const std::vector<std::string>& texts) {
  const auto is_bare = [](const std::string& text) { return InputText::parse(text).path.empty(); };
  if (std::ranges::all_of(texts, is_bare)) {
    throw bad_input("to join files by rows, quote the glob: {}; to put data sets side by side, give each its :/path",
                    shell_word(glob_for(texts)));
  }
  if (const auto bare = std::ranges::find_if(texts, is_bare); bare != texts.end()) {
    throw bad_input("each INPUT side by side needs its :/path, but {} has none", *bare);
  }
}

}  // namespace

Context::Context(const Step& step, Machine& machine, Results& results, std::shared_ptr<ChunkCache> cache,
                 Awaited awaited)
    : step(step),
      world(machine.world()),
      results(results),
      threads_(machine.threads(step.settings)),
      cache_(cache ? std::move(cache)
                   : std::make_shared<ChunkCache>(chunk_cache_share(machine.memory(step.settings)), results.folder())),
      awaited_(std::move(awaited)) {
  results.check_inputs = [this] { require_inputs_unchanged(); };
}

ReadOptions Context::options_for(std::string_view option, NanPolicy nan) const {
  return {.nan = nan,
          .raw = step.raw,
          .missing = reads_data(option) ? step.missing : std::vector<long double>{},
          .skips_absent = step.skip_absent,
          .joins_as_is = step.joins_as_is};
}

OpenerPool Context::openers() const {
  return {world.rank(), world.size(), [this](const std::string& mine) { return world.gather_texts(mine); }, threads_,
          world.hooks().in_processes};
}

std::shared_ptr<const Source> Context::open_source(const std::string& text, const char* option,
                                                   const Selection& selection, NanPolicy nan, bool is_sharded) {
  const OpenerPool openers = this->openers();
  ReadOptions options = options_for(option, nan);
  if (const auto array = step.arrays.find(text); array != step.arrays.end()) {
    opened_.push_back(
        {std::make_shared<MemorySource>(text, array->second, options, is_sharded ? openers : OpenerPool{}), option});
    return opened_.back().source;
  }

  option_at_work_ = option;
  const NamedInput named = name_input(text, options, openers, *cache_, awaited_, known_files_);
  known_files_.try_emplace(named.text.files, named.files);
  if (text.starts_with('@')) results.protect(named.text.files.substr(1));
  options.inspection.most_rows = selection.most_stored_rows();
  auto source = open_files(named, options, openers, *cache_, awaited_);
  if (!results.is_verifying() && (!step.output.empty() || step.keeps_attributes)) {
    shardrun::for_each_file(*source, [&](const InputFile& file) { results.protect(file.name, file.is_folder); });
    for_each_named_file(*source, std::bind_front(&Results::note_input, &results));
  }
  option_at_work_.clear();
  if (step.skip_absent && !opened_.empty()) require_same_files_skipped(*opened_.front().source, *source);
  if (!step.joins_as_is) rows_in_each_file_.add(*source);
  opened_.push_back({source, option});
  return source;
}

const Input& Context::make_input(Sources sources, const char* option, const Selection& selection, NanPolicy nan) {
  const Input& input = inputs_.emplace_back(std::move(sources), selection, options_for(option, nan), cache_->limit());
  least_tile_bytes_ = std::max(least_tile_bytes_, input.least_tile_bytes());
  if (input.shard_bounds().empty()) return input;
  if (sharded_input_ == nullptr) sharded_input_ = &input;
  if (input.rows() == sharded_input_->rows() && input.shard_bounds() != sharded_input_->shard_bounds())
    throw bad_input("each rank must hold the same rows of {} as of {}", input.name(), sharded_input_->name());
  return input;
}

std::shared_ptr<const Input> Context::whole_of(std::shared_ptr<const Source> source) const {
  // The options tell apart inputs that read the same files in other ways.
  const bool is_data =
      std::ranges::any_of(opened_, [&](const Opened& one) { return one.source == source && reads_data(one.option); });
  const ReadOptions options =
      options_for(is_data ? "input" : "", step.nan == NanPolicy::skip ? step.nan : NanPolicy::propagate);
  return std::make_shared<const Input>(Sources{std::move(source)}, Selection{}, options, cache_->limit());
}

void Context::open_inputs() {
  for (const std::string& text : step.inputs)
    input_sources_.push_back(open_source(text, "input", step.selection, step.nan));
}

const Input& Context::open_table() {
  const auto is_array = [&](const std::string& text) { return step.arrays.contains(text); };
  if (step.inputs.size() > 1 && std::ranges::none_of(step.inputs, is_array)) require_paths(step.inputs);
  open_inputs();
  if (!step.expr.empty()) return make_input({expression_source()}, "input", step.selection, step.nan);
  const Input& table = make_input(masked_inputs(), "input", step.selection, step.nan);
  if (!step.joins_as_is) require_same_rows(input_sources_, table.rows_of_sources(), "INPUTs side by side");
  return table;
}

std::vector<const Input*> Context::open_operands() {
  if (!step.expr.empty())
    throw bad_input("{} has several operands, so it takes no --expr; `shardrun map` writes any expression",
                    step.command);
  open_inputs();
  std::vector<const Input*> operands;
  for (const auto& source : masked_inputs())
    operands.push_back(&make_input({source}, "input", step.selection, step.nan));
  return operands;
}

// With different centroids, each rank would give its own rows other labels, and nothing would show it.
void Context::require_same_on_all_ranks(const Input& input) const {
  const std::string mine = expression::digest_of_values(input);
  if (world.roots_text(mine) != mine)
    throw bad_input("every rank must give the whole of {}, but rank {} has another than rank 0", input.name(),
                    world.rank());
}

const Input& Context::open_beside(const Input& table, const std::string& text, const char* option, NanPolicy nan) {
  const auto source = open_source(text, option, {.rows = step.selection.rows}, nan);
  const Schema& schema = source->schema();
  const Index wanted = table.rows_before_selection();
  // MATLAB has no vectors, and may show one as a single row.
  const bool is_row = schema.rows() == 1 && wanted > 1 && schema.columns() == wanted;
  if (schema.rows() != wanted && !is_row)
    throw bad_input("--{} {} has {} rows, but the data has {}", option, source->name(), schema.rows(), wanted);
  const Input& beside = make_input({source}, option, {is_row, step.selection.rows}, nan);
  if (!lines_up_by_position(0) && !table.shape().empty() && !beside.shape().empty()) {
    const auto rows = LinedUpAxis::of(table.name(), table.schema(), 0);
    const std::string what = fmt::format("the data and --{}", option);
    require_same_coordinates(rows, LinedUpAxis::of(beside.name(), beside.schema(), 0), what);
    require_same_auxiliaries(table, beside, {rows.name}, what);
  }
  return beside;
}

const Input& Context::open_whole(const std::string& text, const char* option) {
  const Input& input =
      make_input({open_source(text, option, {}, NanPolicy::propagate, false)}, option, {}, NanPolicy::propagate);
  if (world.size() > 1 && step.arrays.contains(text)) require_same_on_all_ranks(input);
  return input;
}

void Context::note_file(const std::string& name) {
  results.protect(name);
  const auto look = [&] {
    if (FileStatus::of(name).bytes < 0) throw bad_input("cannot open {}: {}", name, system_reason(ENOENT));
    std::error_code ignored;
    const bool is_pipe = name == "/dev/stdin" || !std::filesystem::is_regular_file(name, ignored);
    return is_pipe ? InputFile::absent(name) : InputFile::of(name);
  };
  // Only the root reads it.
  const InputFile& file =
      other_files_.emplace_back(from_bytes<InputFile>(world.roots_text(world.is_root() ? to_bytes(look()) : "")));
  if (file.bytes < 0) pipe_mark_ = world.roots_text(fmt::to_string(now()));
}

void Context::for_each_source(const std::function<void(const Source&)>& visit) const {
  for (const Opened& opened : opened_) visit(*opened.source);
}

void Context::for_each_file(const FileVisitor& visit) const {
  for_each_source([&](const Source& source) { shardrun::for_each_file(source, visit); });
  std::ranges::for_each(other_files_, visit);
}

std::set<std::string> Context::files() const {
  std::set<std::string> paths;
  for_each_file([&](const InputFile& file) { paths.insert(file.path); });
  return paths;
}

std::vector<std::string> Context::linked_files() const {
  std::set<std::string> names;
  const std::filesystem::path from = folder();
  for_each_source([&](const Source& source) {
    for (const std::filesystem::path path : linked_files_of(source)) names.insert(path.lexically_relative(from));
  });
  return {names.begin(), names.end()};
}

std::string Context::fingerprint(const std::string& request, const std::string& choice) const {
  Fingerprint fingerprint(folder());
  fingerprint.add_text(request);
  fingerprint.add_text_since_version_1(choice);
  for_each_source([&](const Source& source) {
    fingerprint.add_text("\ninput");
    source.add_to(fingerprint);
  });
  for (const InputFile& file : other_files_) fingerprint.add_file(file);
  fingerprint.add_text(pipe_mark_ + values_used_);
  return fingerprint.text();
}

// Each file is checked once in all, by the rank that first opened it, when no rank is reading any more.
void Context::require_inputs_unchanged() const {
  world.agree();
  for_each_file([](const InputFile& file) {
    if (file.was_observed_here()) file.require_unchanged();
  });
  world.agree();
}

}  // namespace shardrun
