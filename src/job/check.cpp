#include "job/check.hpp"

#include <fmt/ranges.h>

#include <cereal/types/map.hpp>
#include <cereal/types/variant.hpp>

#include "core/bytes.hpp"
#include "core/text.hpp"

namespace shardrun::job {
namespace {

namespace fs = std::filesystem;

// Thrown when a step reads an output whose shape is not known yet. Its check is put off, and nothing is reported.
struct Unknowable : std::exception {};

// Sharing a read keeps the state of every column from one window to the next.
constexpr Index most_state_bytes_a_column = 2048;

int line_of(const JobStep& step, const std::string& key) {
  return step.lines.contains(key) ? step.lines.at(key) : step.line;
}

// A later step's check may need the coordinates in a stand-in, when the input that they come from is closed. So the
// root reads them now for all ranks. A data set with a very long one counts as unknown instead.
void keep_coordinates(World& world, std::vector<DatasetSpec>& datasets, bool are_needed) {
  constexpr Index most_values = 1 << 20;
  std::map<std::pair<std::string, int>, Dimension::Reader> kept;
  for (DatasetSpec& spec : datasets) {
    for (std::size_t axis = 0; axis < spec.dimensions.size(); ++axis) {
      Dimension& dimension = spec.dimensions[axis];
      if (dimension.name.empty()) continue;
      const auto read = dimension.coordinate;
      dimension = {.name = dimension.name, .input_axis = dimension.input_axis, .is_made_up = dimension.is_made_up};
      spec.shape_is_a_guess |= spec.shape[axis] > most_values;
      if (!are_needed || spec.shape[axis] > most_values) continue;
      const auto [entry, is_new] = kept.try_emplace({dimension.name, dimension.input_axis}, dimension.coordinate);
      if (is_new) {
        auto values = from_bytes<std::optional<CoordinateValues>>(
            world.roots_text(world.is_root() ? to_bytes(read({0, spec.shape[axis]})) : ""));
        if (values) entry->second = Dimension::reader_of(std::move(*values));
      }
      dimension.coordinate = entry->second;
    }
  }
}

}  // namespace

class Checker::TemporaryFolder {
 public:
  TemporaryFolder() : path_(fs::temp_directory_path() / "shardrun-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw failure("cannot create {}: {}", path_, system_reason());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

 private:
  std::string path_;
};

Checker::Checker(const Job& job, Machine& machine)
    : job_(job),
      machine_(machine),
      world_(machine.world()),
      checked_(job.steps.size()),
      waits_(job.steps.size()),
      is_done_(job.steps.size()),
      problems_(job.problems) {
  for (std::size_t i = 0; i < job.steps.size(); ++i) note_output(i);
  for (std::size_t i = 0; i < job.steps.size(); ++i) check_step(i);
  conclude();
}

Checker::~Checker() = default;

void Checker::note_done(std::size_t number) {
  is_done_[number] = true;
  const std::string& output = job_.steps[number].step.output;
  if (!output.empty()) unwritten_.erase(plain_path(output));
}

void Checker::check_again(std::size_t number) {
  std::vector<bool> has_news = is_done_;
  for (std::size_t i = number; i < checked_.size(); ++i) {
    if (checked_[i].is_known || (i != number && !has_news[waits_[i].for_step])) continue;
    check_step(i);
    has_news[i] = checked_[i].is_known;
    // Exponential backoff, or a step that reads the outputs of many imports would be tried after each of them.
    const std::size_t pause = (std::size_t{1} << waits_[i].tries++) - 1;
    if (i != number) waits_[i].for_step = std::min(waits_[i].for_step + pause, i);
  }
  conclude();
}

void Checker::conclude() {
  folder_.reset();
  if (problems_.empty()) return;
  std::ranges::stable_sort(problems_, {}, &Problem::line);
  // A bad default is found once for each step that takes it.
  std::vector<std::string> lines;
  std::set<std::string> listed;
  for (const Problem& problem : problems_) {
    if (listed.insert(locate(job_, problem)).second) lines.push_back(locate(job_, problem));
  }
  if (lines.size() == 1) throw bad_input("{}", lines.front());
  throw bad_input("{} has {} problems\n{}", job_.file, lines.size(), fmt::join(lines, "\n"));
}

void Checker::note_output(std::size_t number) {
  const JobStep& step = job_.steps[number];
  if (step.step.output.empty()) return;
  checked_[number].writes = FileStatus::of(step.step.output).path;
  writers_.emplace(plain_path(step.step.output), number);
  unwritten_.insert(plain_path(step.step.output));
  const auto [other, is_new] = true_writers_.emplace(checked_[number].writes, number);
  if (is_new) return;
  problems_.push_back({line_of(step, "output"), fmt::format("the step at line {} writes {} too",
                                                            job_.steps[other->second].line, step.step.output)});
}

// Runs a collective part of the check. If any rank fails, every rank gets its message.
std::optional<std::string> Checker::error_of(const std::function<void()>& part) {
  try {
    try {
      part();
    } catch (const Unknowable&) {  // NOLINT(bugprone-empty-catch): every rank meets it at the same place
    }
    world_.agree();
    return {};
  } catch (...) {
    return world_.recover(current_error()).what();
  }
}

Awaited Checker::awaited() { return {.files = unwritten_, .stand_in = std::bind_front(&Checker::stand_in, this)}; }

void Checker::check_step(std::size_t number) {
  at_ = number;
  const JobStep& entry = job_.steps[number];
  Checked& checked = checked_[number];
  const Step& step = entry.step;
  Task task(step, machine_, {}, awaited());
  reads_a_guess_ = false;
  const auto error = entry.is_sound ? error_of([&] { prepare(task, checked); }) : std::nullopt;
  // The error may be another rank's alone, and all ranks must go on alike.
  if (error) checked = {.writes = checked.writes};
  const std::string& option = task.context().option_at_work();
  if (error && !(reads_a_guess_ && option.empty())) problems_.push_back({line_of(entry, option), *error});
  if (!checked.is_known) check_each_input(entry);
  if (step.output.empty()) return;
  const auto output_error = error_of([&] {
    checked.found = look_at_output(world_, job_, task);
    if (checked.found != Found::up_to_date && world_.is_root()) check_output(step, checked);
  });
  if (output_error) problems_.push_back({line_of(entry, "output"), *output_error});
  if (checked.found == Found::up_to_date) unwritten_.erase(plain_path(step.output));
  const bool may_stand_in = checked.found != Found::up_to_date && number + 1 < checked_.size();
  if (const auto unread = error_of([&] { keep_coordinates(world_, checked.datasets, may_stand_in); })) {
    problems_.push_back({line_of(entry, "input"), *unread});
    checked.datasets.clear();
  }
}

// Where the step as a whole cannot be prepared, each of its files can still be opened.
void Checker::check_each_input(const JobStep& entry) {
  const Step& step = entry.step;
  if (step.operation == nullptr) return;
  std::vector<std::pair<const char*, std::string>> texts;
  if (step.operation->operands.kind == ValueKind::input) {
    for (const std::string& input : step.inputs) texts.emplace_back("input", input);
  }
  for (const Option& option : step.operation->options) {
    if (step.recorded.contains(option.name))
      texts.emplace_back(option.name.c_str(), option.input_in(step.recorded.at(option.name)));
  }
  Seconds seconds;
  Results results(world_, seconds, "");
  Context context(step, machine_, results, {}, awaited());
  for (const auto& text : texts) {
    if (text.second.empty()) continue;
    if (const auto error = error_of([&] { context.open_whole(text.second, text.first); }))
      problems_.push_back({line_of(entry, text.first), *error});
  }
}

void Checker::prepare(Task& task, Checked& checked) const {
  task.prepare();
  checked.reads = task.context().files();
  std::erase_if(checked.reads, [&](const std::string& file) { return !true_writers_.contains(file); });
  for (const std::string& file : checked.reads) require_earlier(true_writers_.at(file));
  for (const Input& input : task.context().inputs())
    checked.inputs.push_back({input.name(), input.key(), input.shape(), input.type()});
  checked.datasets = task.datasets();
  for (DatasetSpec& spec : checked.datasets) spec.shape_is_a_guess |= reads_a_guess_;
  checked.workload = task.computation().workload;
  checked.can_share_a_read = can_share_a_read(task);
  checked.has_checkpoint = world_.is_root() && is_taken(task.checkpoint_path());
  checked.is_known = true;
}

bool Checker::can_share_a_read(const Task& task) const {
  if (!task.computation().is_one_pass || task.context().inputs().empty()) return false;
  const Input& input = task.context().inputs().front();
  if (input.is_column_major() && input.rows() < input.columns()) return false;
  return !task.computation().keeps_column_states ||
         input.columns() <= machine_.memory(task.step().settings) / 16 / most_state_bytes_a_column;
}

void Checker::check_output(const Step& step, const Checked& checked) const {
  if (checked.writes == FileStatus::of(fs::path(job_.file).filename()).path)
    throw bad_input("the output {} would replace the job file", step.output);
  PendingFile::check(step.output, true);
  require_ownership(step, checked.found);
  const double room = static_cast<double>(fs::space(folder_of(step.output)).available) +
                      static_cast<double>(std::max<Index>(FileStatus::of(PendingFile::draft_of(step.output)).bytes, 0));
  // Some file systems do not say how large they are.
  if (checked.output_bytes() > room && fs::space(folder_of(step.output)).capacity > 0)
    throw bad_input("{} needs {}, but its disk has {} free", step.output, size_text(checked.output_bytes()),
                    size_text(room));
}

void Checker::require_earlier(std::size_t writer) const {
  const JobStep& step = job_.steps[writer];
  if (writer == at_) throw bad_input("the output {} would replace an input of its own step", step.step.output);
  if (writer > at_) throw bad_input("{} is written only later, by the step at line {}", step.step.output, step.line);
}

std::string Checker::stand_in(const std::string& file, const std::string& dataset) {
  const std::size_t writer = writers_.at(plain_path(file));
  require_earlier(writer);
  const auto& datasets = checked_[writer].datasets;
  const bool is_guess = std::ranges::any_of(datasets, [&](const DatasetSpec& spec) {
    return spec.shape_is_a_guess && (dataset.empty() || dataset == "/" + spec.name);
  });
  if (datasets.empty() || is_guess) waits_[at_].for_step = std::max(waits_[at_].for_step, writer);
  if (datasets.empty()) throw Unknowable();
  reads_a_guess_ |= is_guess;
  if (!folder_) folder_ = std::make_unique<TemporaryFolder>();
  const fs::path path = folder_->path() / fmt::format("{}.h5", writer);
  if (!fs::exists(path)) lay_out_stand_in(path, datasets);
  return path;
}

double Checked::output_bytes() const {
  double bytes = 0;
  for (const DatasetSpec& spec : datasets) bytes += static_cast<double>(count_of(spec.shape) * size_of(spec.type));
  return bytes;
}

std::string locate(const Job& job, const Problem& problem) {
  return problem.line == 0 ? fmt::format("{}: {}", job.file, problem.message)
                           : fmt::format("{}:{}: {}", job.file, problem.line, problem.message);
}

}  // namespace shardrun::job
