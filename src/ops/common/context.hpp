// What an operation's prepare() is given: the step, the means to open inputs, and the results. It owns the inputs.
#pragma once

#include <deque>

#include "array/catalog.hpp"
#include "array/provenance.hpp"
#include "ops/common/step.hpp"

namespace shardrun {

// Opening is a collective call.
class Context {
 public:
  Context(const Step& step, Machine& machine, Results& results, std::shared_ptr<ChunkCache> cache, Awaited awaited);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Step& step;
  World& world;
  Results& results;

  // The step's INPUTs side by side, with its selection.
  const Input& open_table();
  // One of them alone.
  const Input& open_operand(std::size_t number);
  // An INPUT with a row for each of the table's, from which the same rows are selected. `option` is its long name.
  const Input& open_beside(const Input& table, const std::string& text, const char* option, NanPolicy nan);
  // An INPUT that no selection applies to.
  const Input& open_whole(const std::string& text, const char* option);
  // A file that is not HDF5. Nothing is read from it yet.
  void note_file(const std::string& name);

  // Says that the operation goes through all of its values in row-major order.
  void note_row_order(const Input& input) {
    least_tile_bytes_ = std::max(least_tile_bytes_, input.least_ordered_tile_bytes(threads_ * world.size()));
  }

  Target declare(Target target) const { return results.declare({std::move(target)}).front(); }

  // These describe all the inputs that have been opened.
  const std::deque<Input>& inputs() const { return inputs_; }
  const std::string& option_of_input(std::size_t number) const { return options_.at(number); }  // its long name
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

 private:
  ReadOptions options_for(std::string_view option, NanPolicy nan) const;
  // `is_sharded` says that, if the text names a caller's array, each rank holds only some of its rows.
  std::shared_ptr<const Source> open_source(const std::string& text, const char* option, const Selection& selection,
                                            NanPolicy nan, bool is_sharded = true);
  const Input& make_input(Sources sources, const char* option, const Selection& selection, NanPolicy nan);
  void for_each_source(const std::function<void(const Source&)>& visit) const;
  void require_inputs_unchanged() const;

  Index threads_;
  std::shared_ptr<ChunkCache> cache_;  // shared by all the INPUTs
  Awaited awaited_;
  std::filesystem::path folder_;  // the output's, from which sources are named
  std::deque<Input> inputs_;
  const Input* sharded_input_ = nullptr;
  std::vector<std::string> options_;    // one for each input
  std::vector<InputFile> other_files_;  // that are not HDF5
  std::string pipe_mark_;  // differs in every run, since what comes through a pipe cannot be recognised again
  std::string option_at_work_;
  Index least_tile_bytes_ = 0;
};

}  // namespace shardrun
