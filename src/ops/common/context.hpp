// What an operation's prepare() is given: the step, the means to open inputs, and the results. It owns the inputs.
#pragma once

#include <deque>

#include "array/catalog.hpp"
#include "array/provenance.hpp"
#include "ops/common/step.hpp"

namespace shardrun {

namespace expression {
class Scope;
struct Frame;
}  // namespace expression

// Opening is a collective call.
class Context {
 public:
  Context(const Step& step, Machine& machine, Results& results, std::shared_ptr<ChunkCache> cache, Awaited awaited);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Step& step;
  World& world;
  Results& results;

  // The step's INPUTs side by side, or the values of its --expr, under its --where and its selection.
  const Input& open_table();
  // Each of them alone, under the same.
  std::vector<const Input*> open_operands();
  // The value of an option that takes::operand(), such as --weights: an INPUT, a caller's array or an expression. It
  // has the table's axes, each of the table's length or of length one.
  const Input& open_aligned(const Input& table, const std::string& text, const char* option);
  // Which of those axes are its own, even where the table has length one.
  const std::vector<bool>& axes_of_aligned(const Input& aligned) const { return aligned_axes_.at(&aligned); }
  // An expression that has just these axes of the table, each at the table's length.
  const Input& open_along(const Input& table, const std::vector<bool>& axes, const std::string& text,
                          const char* option);
  // An INPUT with a row for each of the table's, from which the same rows are selected. `option` is its long name.
  const Input& open_beside(const Input& table, const std::string& text, const char* option, NanPolicy nan);
  // Whether the coordinate of this axis of the table is not compared, as when --expr slices it.
  bool lines_up_by_position(std::size_t axis) const;
  // An INPUT that no selection applies to.
  const Input& open_whole(const std::string& text, const char* option);
  // A file that is not HDF5. Nothing is read from it yet.
  void note_file(const std::string& name);

  // Says that the operation goes through all of its values in row-major order.
  void note_row_order(const Input& input) {
    least_tile_bytes_ = std::max(least_tile_bytes_, input.least_ordered_tile_bytes(threads_ * world.size()));
  }

  Target declare(Target target) const { return results.declare({std::move(target)}).front(); }

  // Before any expression or selection. It must have been opened.
  const Source& first_input() const { return *input_sources_.front(); }
  // These describe all the inputs that have been opened.
  const std::deque<Input>& inputs() const { return inputs_; }
  // The arrays behind them, in the order of their opening.
  struct Opened {
    std::shared_ptr<const Source> source;
    std::string option;  // its long name
  };
  const std::vector<Opened>& opened() const { return opened_; }
  // The results of a --by that expressions look up, each with its key.
  const std::map<std::string, std::string>& lookups() const { return lookups_; }
  // Whether --missing applies to what this option names. A model's centroids, or weights, have marks of their own.
  static bool reads_data(std::string_view option) {
    return option == "input" || option == "expr" || option == "where" || option == "let";
  }
  // The first input of which each rank can read only its own rows, if any. The others have the same shards.
  const Input* sharded_input() const { return sharded_input_; }
  void for_each_file(const FileVisitor& visit) const;
  std::set<std::string> files() const;  // by their canonical paths
  // A digest of the inputs, of the options (`request`) and of the operation's own `choice`.
  std::string fingerprint(const std::string& request, const std::string& choice) const;
  // The files behind the inputs that no INPUT names: link targets, virtual sources and raw storage. They are named from
  // the output's folder.
  std::vector<std::string> linked_files() const;
  Index least_tile_bytes() const { return least_tile_bytes_; }
  const std::shared_ptr<ChunkCache>& cache() const { return cache_; }
  // The option whose INPUT could not be opened, if that is what failed.
  const std::string& option_at_work() const { return option_at_work_; }

  // For the names in expressions.
  const Awaited& awaited() const { return awaited_; }
  OpenerPool openers() const;
  std::shared_ptr<const Source> open_operand_source(const std::string& text, const std::string& option,
                                                    const expression::Frame& data);
  // An input of all of a source, which refuses no NaN.
  std::shared_ptr<const Input> whole_of(std::shared_ptr<const Source> source) const;
  void add_to_fingerprint(const std::string& text) { values_used_ += text; }
  void note_lookup(const std::string& name, const std::string& key) { lookups_[name] = key; }

 private:
  ReadOptions options_for(std::string_view option, NanPolicy nan) const;
  // `is_sharded` says that, if the text names a caller's array, each rank holds only some of its rows.
  std::shared_ptr<const Source> open_source(const std::string& text, const char* option, const Selection& selection,
                                            NanPolicy nan, bool is_sharded = true);
  const Input& make_input(Sources sources, const char* option, const Selection& selection, NanPolicy nan);
  void open_inputs();
  expression::Scope& scope();
  Sources masked_inputs();
  std::shared_ptr<const Source> expression_source();
  // The axes of the table's sources under another selection.
  expression::Frame frame_of(const Input& table, const Selection& selection);
  void require_same_on_all_ranks(const Input& input) const;
  void refuse_if_also_whole(const std::string& text, const std::string& option, const expression::Frame& data);
  void for_each_source(const std::function<void(const Source&)>& visit) const;
  // The output's, from which sources are named.
  std::filesystem::path folder() const { return FileStatus::of(results.folder()).path; }
  void require_inputs_unchanged() const;

  Index threads_;
  std::shared_ptr<ChunkCache> cache_;  // shared by all the INPUTs
  Awaited awaited_;
  KnownFiles known_files_;
  std::vector<Opened> opened_;
  RowsInEachFile rows_in_each_file_;
  Sources input_sources_;
  std::shared_ptr<expression::Scope> scope_;  // made when it is first needed, since it looks at the files' dimensions
  std::deque<Input> unselected_;
  std::map<const Input*, std::vector<bool>> aligned_axes_;
  std::map<std::string, std::string> lookups_;
  std::string values_used_;  // digests of the coordinates that expressions name
  std::deque<Input> inputs_;
  const Input* sharded_input_ = nullptr;
  std::vector<InputFile> other_files_;  // that are not HDF5
  std::string pipe_mark_;  // differs in every run, since what comes through a pipe cannot be recognised again
  std::string option_at_work_;
  Index least_tile_bytes_ = 0;
};

}  // namespace shardrun
