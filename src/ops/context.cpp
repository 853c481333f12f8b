#include "ops/context.hpp"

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
      awaited_(std::move(awaited)),
      folder_(Stamp::of(results.folder()).path) {}

std::unique_ptr<Stack> Context::open_stack(const std::string& text, const char* option, NanPolicy nan) {
  option_at_work_ = option;
  if (text.starts_with('@')) results.protect(InputText::parse(text).files.substr(1));
  // Some networks' drivers do not survive a fork.
  const Crew crew{world.rank(), world.size(), [&](const std::string& mine) { return world.gather_texts(mine); },
                  world.is_launched() ? 1 : threads_};
  auto stack =
      std::make_unique<Stack>(text, catalog(InputText::parse(text), {nan, step.raw}, crew, *cache_, awaited_), *cache_);
  for (const Part& part : stack->parts()) {
    results.note_input(part);
    for (const Stamp& stamp : part.storage) files_.insert(stamp.path);
  }
  sources_ += stack->describe_sources(folder_);
  option_at_work_.clear();
  return stack;
}

const Input& Context::make_input(std::vector<std::unique_ptr<Stack>> stacks, const Selection& selection,
                                 NanPolicy nan) {
  const Input& input = inputs_.emplace_back(std::move(stacks), selection, ReadOptions{nan, step.raw}, cache_->limit());
  least_tile_bytes_ = std::max(least_tile_bytes_, input.least_tile_bytes());
  return input;
}

const Input& Context::make_input(std::unique_ptr<Stack> stack, const Selection& selection, NanPolicy nan) {
  std::vector<std::unique_ptr<Stack>> stacks;
  stacks.push_back(std::move(stack));
  return make_input(std::move(stacks), selection, nan);
}

const Input& Context::open_table() {
  if (step.inputs.size() > 1) require_paths(step.inputs);
  std::vector<std::unique_ptr<Stack>> stacks(step.inputs.size());
  std::ranges::transform(step.inputs, stacks.begin(),
                         [&](const std::string& text) { return open_stack(text, "input", step.nan); });
  return make_input(std::move(stacks), step.selection, step.nan);
}

const Input& Context::open_operand(std::size_t number) {
  return make_input(open_stack(step.inputs.at(number), "input", step.nan), step.selection, step.nan);
}

const Input& Context::open_beside(const Input& table, const std::string& text, const char* option, NanPolicy nan) {
  auto stack = open_stack(text, option, nan);
  const Index wanted = table.rows_before_selection();
  // MATLAB has no vectors, and may show one as a single row.
  const bool is_row = rows_of(stack->shape()) == 1 && wanted > 1 && columns_of(stack->shape()) == wanted;
  if (rows_of(stack->shape()) != wanted && !is_row) {
    throw bad_input("--{} {} has {} rows, but the data has {}", option, stack->name(), rows_of(stack->shape()), wanted);
  }
  return make_input(std::move(stack), {is_row, step.selection.rows}, nan);
}

const Input& Context::open_whole(const std::string& text, const char* option) {
  return make_input(open_stack(text, option, NanPolicy::propagate), {}, NanPolicy::propagate);
}

void Context::note_file(const std::string& name) {
  results.protect(name);
  // A pipe is new every time.
  const Stamp stamp = Stamp::of(name);
  std::error_code ignored;
  const bool is_pipe = name == "/dev/stdin" || !std::filesystem::is_regular_file(name, ignored);
  if (stamp.bytes < 0) throw bad_input("cannot open {}: {}", name, system_reason(ENOENT));
  files_.insert(stamp.path);
  sources_ += world.roots_text(is_pipe ? fmt::to_string(now()) : stamp.describe(folder_));
}

}  // namespace shardrun
