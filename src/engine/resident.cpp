#include "engine/resident.hpp"

#include "engine/executor.hpp"

namespace shardrun {
namespace {

// The elements of this rank's share of some rows.
Range shard_of(const World& world, const Input& input, Range rows) {
  const Range mine = rows.share(world.rank(), world.size());
  return {mine.begin * input.columns(), mine.end * input.columns()};
}

}  // namespace

void Resident::reserve(Index bytes) {
  key_.clear();
  memory_ = {};
  if (bytes > 0) memory_ = Buffer::host(bytes);
}

void Resident::fill(Executor& executor, const Input& input, Range elements, const std::function<bool()>& pauses,
                    Progress::Stage* stage) {
  key_.clear();
  const Index value_bytes = size_of(input.type());
  const Index step = std::max(executor.budget().tile_bytes / value_bytes,
                              input.is_column_major() ? input.rows_per_tile() * input.columns() : 1);
  const auto read_piece = [&](Worker& worker, Index number) {
    const Timed timed(worker.seconds_reading);
    const Index bytes =
        input.read(Region::flat(elements.piece(number, step)), memory_.data() + number * step * value_bytes).bytes();
    worker.bytes_read += bytes;
    if (stage != nullptr) stage->add(static_cast<double>(bytes * executor.world().size()));
  };
  elements_ = elements.piece(0, executor.for_each_until({0, elements.pieces(step)}, read_piece, pauses) * step);
  key_ = input.key();
}

void Resident::load(Executor& executor, const Input& input, Range rows) {
  const Range elements = shard_of(executor.world(), input, rows);
  const Index value_bytes = size_of(input.type());
  if (elements.size() * value_bytes > memory_.bytes()) reserve(elements.size() * value_bytes);
  Progress::Stage stage(executor.progress(), "reading",
                        static_cast<double>(rows.size() * input.columns() * value_bytes));
  fill(executor, input, elements, [&] { return executor.world().stop_requested(); }, &stage);
  executor.world().throw_if_stopped();
}

void Resident::load_ahead(Executor& executor, const Input& input, const std::function<bool()>& pauses) {
  // Reading an expression here would leave all of it to the CPU.
  if (input.is_in_memory() || !input.shard_bounds().empty() || operand_bytes_of(input) > 0) return;
  const Range elements = shard_of(executor.world(), input, {0, input.rows()});
  try {
    fill(executor, input, elements.piece(0, memory_.bytes() / size_of(input.type())), pauses, nullptr);
  } catch (const std::exception&) {
    key_.clear();
  }
}

Index Resident::read(const Input& input, const Region& region, std::byte* to) const {
  const Index value_bytes = size_of(input.type());
  const auto from_files = [&](const Region& part, std::byte* place) { return input.read(part, place).bytes(); };
  if (!holds(input) || region.size() == 0) return from_files(region, to);
  const Range hull{region.first, region.element(region.size() - 1) + 1};
  if (hull.overlap(elements_).size() == 0) return from_files(region, to);

  // Single runs of a rectangle would be slow to read, all the more from a column-major file.
  if (!region.is_one_run() && hull.overlap(elements_).size() < hull.size()) return from_files(region, to);

  // Operations cut their shards at slightly different places.
  Index bytes = 0;
  region.for_each_run([&](Range run, Index offset) {
    const auto place = [&](Range part) { return to + (offset + part.begin - run.begin) * value_bytes; };
    for (const Range outside : {run.overlap({0, elements_.begin}), run.overlap({elements_.end, no_index})}) {
      if (outside.size() > 0) bytes += from_files(Region::flat(outside), place(outside));
    }
    if (const Range held = run.overlap(elements_); held.size() > 0)
      std::memcpy(place(held), memory_.data() + (held.begin - elements_.begin) * value_bytes,
                  held.size() * value_bytes);
  });
  // The rows may have been read for a step that allows NaN. Reading them again names the file and row.
  return input.refuses(to, region.size()) ? from_files(region, to) : bytes;
}

}  // namespace shardrun
