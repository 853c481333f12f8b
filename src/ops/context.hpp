// What an operation is prepared in. It owns the inputs.
#pragma once

#include <deque>

#include "io/catalog.hpp"
#include "ops/step.hpp"

namespace shardrun {

// Opening is a collective call.
class Context {
 public:
  Context(const Step& step, Machine& machine, Results& results, std::shared_ptr<ChunkCache> cache, Awaited awaited);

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

  // Of all that has been opened.
  const std::deque<Input>& inputs() const { return inputs_; }
  const std::set<std::string>& files() const { return files_; }  // as Stamps name them
  const std::string& sources() const { return sources_; }        // changes when any of them does
  Index least_tile_bytes() const { return least_tile_bytes_; }
  const std::shared_ptr<ChunkCache>& cache() const { return cache_; }
  // The option whose INPUT could not be opened, if that is what failed.
  const std::string& option_at_work() const { return option_at_work_; }

 private:
  std::unique_ptr<Stack> open_stack(const std::string& text, const char* option, NanPolicy nan);
  const Input& make_input(std::vector<std::unique_ptr<Stack>> stacks, const Selection& selection, NanPolicy nan);
  const Input& make_input(std::unique_ptr<Stack> stack, const Selection& selection, NanPolicy nan);

  Index threads_;
  std::shared_ptr<ChunkCache> cache_;  // shared by all the INPUTs
  Awaited awaited_;
  std::filesystem::path folder_;  // the output's, from which sources are named
  std::deque<Input> inputs_;
  std::set<std::string> files_;
  std::string sources_;
  std::string option_at_work_;
  Index least_tile_bytes_ = 0;
};

}  // namespace shardrun
