#include "ops/common/context.hpp"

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

// Rows that are lined up would slide if one INPUT passed over a file that has rows in the other.
void require_same_files_skipped(const Stack& one, const Stack& other) {
  const auto& rows = one.first_rows();
  const auto& other_rows = other.first_rows();
  if (one.skipped_files() + other.skipped_files() == 0 || rows.size() != other_rows.size() ||
      rows.back() != other_rows.back() || rows == other_rows)
    return;
  const std::size_t part = std::ranges::mismatch(rows, other_rows).in1 - rows.begin() - 1;
  throw bad_input(
      "with --skip-absent, the rows of {} and {} would not line up: {} has {} and {} has {}; leave out the "
      "files that lack either",
      one.name(), other.name(), one.part(part)->name(), one.rows_of_part(part).size(), other.part(part)->name(),
      other.rows_of_part(part).size());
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
      awaited_(std::move(awaited)),
      folder_(FileStatus::of(results.folder()).path) {
  results.check_inputs = [this] { require_inputs_unchanged(); };
}

// A model's centroids, or weights, do not share the data's marks for missing values.
ReadOptions Context::options_for(std::string_view option, NanPolicy nan) const {
  return {.nan = nan,
          .raw = step.raw,
          .missing = option == "input" ? step.missing : std::vector<long double>{},
          .skips_absent = step.skip_absent};
}

std::unique_ptr<Stack> Context::open_stack(const std::string& text, const char* option, const Selection& selection,
                                           NanPolicy nan) {
  option_at_work_ = option;
  if (text.starts_with('@')) results.protect(InputText::parse(text).files.substr(1));
  const OpenerPool openers{world.rank(), world.size(),
                           [&](const std::string& mine) { return world.gather_texts(mine); }, threads_,
                           world.hooks().in_processes};
  ReadOptions options = options_for(option, nan);
  options.inspection.most_rows = selection.most_stored_rows();
  auto stack =
      std::make_unique<Stack>(text, catalog(InputText::parse(text), options, openers, *cache_, awaited_), *cache_);
  if (!results.is_verifying() && !step.output.empty()) {
    for (const Part& part : stack->parts()) {
      part.for_each_file([&](const InputFile& file) { results.protect(file.name); });
      results.note_input(part.file, part.rows());
    }
  }
  option_at_work_.clear();
  return stack;
}

const Input& Context::make_input(std::vector<std::unique_ptr<Stack>> stacks, const char* option,
                                 const Selection& selection, NanPolicy nan) {
  const Stack& first = inputs_.empty() ? *stacks.front() : *inputs_.front().stacks().front();
  for (const auto& stack : stacks) require_same_files_skipped(first, *stack);
  const Input& input = inputs_.emplace_back(std::move(stacks), selection, options_for(option, nan), cache_->limit());
  options_.emplace_back(option);
  least_tile_bytes_ = std::max(least_tile_bytes_, input.least_tile_bytes());
  return input;
}

const Input& Context::make_input(std::unique_ptr<Stack> stack, const char* option, const Selection& selection,
                                 NanPolicy nan) {
  std::vector<std::unique_ptr<Stack>> stacks;
  stacks.push_back(std::move(stack));
  return make_input(std::move(stacks), option, selection, nan);
}

const Input& Context::open_table() {
  if (step.inputs.size() > 1) require_paths(step.inputs);
  std::vector<std::unique_ptr<Stack>> stacks(step.inputs.size());
  std::ranges::transform(step.inputs, stacks.begin(),
                         [&](const std::string& text) { return open_stack(text, "input", step.selection, step.nan); });
  return make_input(std::move(stacks), "input", step.selection, step.nan);
}

const Input& Context::open_operand(std::size_t number) {
  return make_input(open_stack(step.inputs.at(number), "input", step.selection, step.nan), "input", step.selection,
                    step.nan);
}

const Input& Context::open_beside(const Input& table, const std::string& text, const char* option, NanPolicy nan) {
  auto stack = open_stack(text, option, {.rows = step.selection.rows}, nan);
  const Index wanted = table.rows_before_selection();
  // MATLAB has no vectors, and may show one as a single row.
  const bool is_row = rows_of(stack->shape()) == 1 && wanted > 1 && columns_of(stack->shape()) == wanted;
  if (rows_of(stack->shape()) != wanted && !is_row) {
    throw bad_input("--{} {} has {} rows, but the data has {}", option, stack->name(), rows_of(stack->shape()), wanted);
  }
  return make_input(std::move(stack), option, {is_row, step.selection.rows}, nan);
}

const Input& Context::open_whole(const std::string& text, const char* option) {
  return make_input(open_stack(text, option, {}, NanPolicy::propagate), option, {}, NanPolicy::propagate);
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

void Context::for_each_part(const std::function<void(const Part&)>& visit) const {
  for (const Input& input : inputs_) {
    for (const auto& stack : input.stacks()) std::ranges::for_each(stack->parts(), visit);
  }
}

void Context::for_each_file(const FileVisitor& visit) const {
  for_each_part([&](const Part& part) { part.for_each_file(visit); });
  std::ranges::for_each(other_files_, visit);
}

std::set<std::string> Context::files() const {
  std::set<std::string> paths;
  for_each_file([&](const InputFile& file) { paths.insert(file.path); });
  return paths;
}

std::vector<std::string> Context::linked_files() const {
  std::set<std::string> names;
  for_each_part([&](const Part& part) {
    part.for_each_file([&](const InputFile& file) {
      if (file.path != part.stored.files.front().path)
        names.insert(std::filesystem::path(file.path).lexically_relative(folder_));
    });
  });
  return {names.begin(), names.end()};
}

std::string Context::fingerprint(const std::string& request, const std::string& choice) const {
  Fingerprint fingerprint(folder_);
  fingerprint.add_text(request);
  fingerprint.add_text_since_version_1(choice);
  for (const Input& input : inputs_) {
    for (const auto& stack : input.stacks()) {
      fingerprint.add_text("\ninput");
      for (const Part& part : stack->parts()) {
        fingerprint.add_text('\n' + part.path);
        fingerprint.add_files_of(part);
      }
    }
  }
  for (const InputFile& file : other_files_) fingerprint.add_file(file);
  fingerprint.add_text(pipe_mark_);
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
