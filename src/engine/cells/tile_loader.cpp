#include "engine/cells/tile_loader.hpp"

namespace shardrun::cells {
namespace {

namespace loader_slot {
enum : std::uint8_t { folded = 100, groups, screened_weights, companions };
}

// Runs a kernel that folds into some words, which start as `words` are. Waits for the device.
template <class Words, class Kernel>
Words folded(Worker& worker, const Words& words, Kernel kernel_for) {
  auto* result = worker.scratch<Words>(loader_slot::folded, 1);
  worker.backend().copy(result, &words, sizeof(words));
  worker.backend().run(kernel_for(result));
  return worker.download(result, 1).front();
}

bool varies_along(const Input* input, std::size_t axis) {
  return input != nullptr && axis < input->shape().size() && input->shape()[axis] > 1;
}

}  // namespace

Magnitudes measure(Worker& worker, const View& values) {
  return folded(worker, Magnitudes{}, [&](Magnitudes* result) { return Measure{values, result}; });
}

void TileLoader::Companion::keep_if_small(Executor& executor, Index data_values, Index spare_bytes) {
  const Range all{0, count_of(input->shape())};
  if (all.size() == data_values || all.size() * size_of(type) > spare_bytes || !input->shard_bounds().empty()) return;
  memory = executor.lead().backend().allocate(all.size() * size_of(type));
  const Index step = cpu_tile_bytes / 8;
  executor.for_each(all.pieces(step), [&](Worker& worker, Index number) {
    const View piece = worker.load(*input, Region::flat(all.piece(number, step)), type, operand,
                                   memory.data() + number * step * size_of(type));
    if (number == 0) missing = piece.missing;
  });
}

View TileLoader::Companion::load(Worker& worker, const Box& tile) const {
  const Region region = region_of(tile, input->shape());
  if (memory.bytes() == 0) return worker.load(*input, region, type, operand);
  const Index bytes = size_of(type);
  if (region.is_one_run()) return {memory.data() + region.first * bytes, type, region.rows, region.columns, missing};
  std::byte* copy = worker.scratch(loader_slot::companions + operand, region.size() * bytes);
  region.for_each_run([&](Range run, Index at) {
    worker.backend().copy(copy + at * bytes, memory.data() + run.begin * bytes, run.size() * bytes);
  });
  return {copy, type, region.rows, region.columns, missing};
}

TileLoader::TileLoader(Executor& executor, const Reduction& reduction, const Tiling& tiling, Type type,
                       Index spare_bytes)
    : reduction_(reduction),
      tiling_(tiling),
      type_(type),
      keys_{.input = reduction.key, .operand = 1},
      weights_{.input = reduction.weights, .operand = 2} {
  if (keys_.input != nullptr) {
    keys_.type = key_type(keys_.input->type());
    index_groups(executor.lead().backend());
  }
  for (Companion* companion : {&keys_, &weights_}) {
    if (companion->input != nullptr) companion->keep_if_small(executor, count_of(tiling.shape()), spare_bytes / 2);
  }
}

Index TileLoader::bytes_a_value(const Reduction& reduction, Type type) {
  const auto bytes_of = [](const Input* input, Type as) {
    return input == nullptr ? 0 : std::max(Worker::load_bytes(*input, as), size_of(as));
  };
  return Worker::load_bytes(reduction.data, type) + bytes_of(reduction.weights, Type::f64) +
         (reduction.key == nullptr ? 0 : bytes_of(reduction.key, key_type(reduction.key->type())) + 4);
}

void TileLoader::index_groups(Backend& backend) {
  const std::vector<std::int64_t>& keys = reduction_.groups->ordered_keys();
  if (keys.empty()) return;
  index_.first_key = keys.front();
  const auto offset_of = [&](std::int64_t key) { return bits_of(key) - bits_of(keys.front()); };
  const std::uint64_t span = offset_of(keys.back());
  if (span + 1 == keys.size()) return;
  while (span >> index_.shift > 2 * keys.size() + (1 << 16)) ++index_.shift;
  index_.buckets = (span >> index_.shift) + 1;
  std::vector<std::int32_t> starts(index_.buckets + 1);
  for (const std::int64_t key : keys) ++starts[(offset_of(key) >> index_.shift) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  index_starts_ = copy_to_device(backend, starts);
  index_.starts = index_starts_.data<std::int32_t>();
  if (backend.is_gpu()) index_keys_ = copy_to_device(backend, keys);
  index_.keys = backend.is_gpu() ? index_keys_.data<std::int64_t>() : keys.data();
}

CellTile TileLoader::lay_out(const CellBox& box, const Box& tile) const {
  CellTile laid{.axes = 0, .first = {.cell = -box.kept.begin}, .group_cells = box.kept.size()};
  Offsets stride{.value = 1, .cell = 1, .key = 1, .weight = 1, .position = 1};
  Index last_cell = 0;
  for (auto axis = std::ssize(tile.count) - 1; axis >= 0; --axis) {
    const Index length = tile.count[axis];
    Offsets step;
    const auto advance = [&](Index Offsets::* offset, Index by) {
      step.*offset = std::exchange(stride.*offset, stride.*offset * by);
    };
    advance(&Offsets::value, length);
    advance(tiling_.is_reduced()[axis] ? &Offsets::position : &Offsets::cell, tiling_.shape()[axis]);
    if (varies_along(keys_.input, axis)) advance(&Offsets::key, length);
    if (varies_along(weights_.input, axis)) advance(&Offsets::weight, length);
    laid.first = laid.first.moved({.cell = step.cell, .position = step.position}, tile.start[axis]);
    last_cell += (length - 1) * step.cell;
    if (length == 1) continue;
    TileAxis* inner = laid.axes == 0 ? nullptr : &laid.axis[laid.axes - 1];
    if (inner != nullptr && Offsets{}.moved(inner->step, inner->length) == step) {
      inner->length *= length;
    } else {
      laid.axis[laid.axes++] = {length, step};
    }
  }
  laid.axes = std::max(laid.axes, 1);
  std::reverse(laid.axis, laid.axis + laid.axes);
  laid.cells_begin = laid.first.cell;
  laid.cells_end = laid.first.cell + last_cell + 1;
  return laid;
}

bool TileLoader::load_groups(Worker& worker, const CellBox& box, const Box& tile, CellTile& loaded) const {
  const View keys = keys_.load(worker, tile);
  auto* groups = worker.scratch<std::int32_t>(loader_slot::groups, keys.size());
  worker.backend().run(FindGroups{keys, index_, box.groups.begin, box.groups.size(), groups});
  using Bounds = std::array<std::int64_t, 2>;
  const auto [least, negated_greatest] = folded(worker, Bounds{no_index, no_index}, [&](Bounds* result) {
    return FindGroupRange{groups, keys.size(), result->data()};
  });
  if (least == no_index) return false;
  loaded.groups = groups;
  loaded.cells_begin += least * loaded.group_cells;
  loaded.cells_end -= negated_greatest * loaded.group_cells;
  return true;
}

void TileLoader::load_weights(Worker& worker, const Box& tile, CellTile& loaded) const {
  const View weights = weights_.load(worker, tile);
  loaded.weights = weights.as<double>();
  loaded.weight_range = measure(worker, weights);
  if (!loaded.weight_range.has(Magnitudes::negative) && !loaded.weight_range.has(Magnitudes::non_finite)) return;

  // A weight such as 1/x may be anything where the value is missing, as it is if --where leaves it out.
  auto screened = copy_to_host(worker.backend(), loaded.weights, weights.size());
  const auto is_bad = [&](double weight) { return !weights.missing.is(weight) && !(weight >= 0 && is_finite(weight)); };
  const Index keys = keys_.input == nullptr ? 0 : region_of(tile, keys_.input->shape()).size();
  const auto groups = copy_to_host(worker.backend(), loaded.groups, keys);
  const TileAxis& inner = loaded.axis[loaded.axes - 1];
  with_type(loaded.values.type, [&]<class T>(T) {
    const auto values = worker.download(loaded.values.as<T>(), loaded.values.size());
    for (Index first = 0; first < std::ssize(values); first += inner.length) {
      Offsets at = loaded.offsets_of(first);
      for (Index i = 0; i < inner.length; ++i, at = at.moved(inner.step, 1)) {
        const double weight = screened[at.weight];
        if (!is_bad(weight) || loaded.values.missing.is(values[at.value]) ||
            (!groups.empty() && groups[at.key] == left_out))
          continue;
        throw bad_input("--weights must be finite and not negative, but {} is {}{}",
                        weights_.input->describe(region_of(tile, weights_.input->shape()).element(at.weight)), weight,
                        std::isnan(weight) ? "; --nan skip leaves out the values that have such a weight" : "");
      }
    }
  });
  std::ranges::replace_if(screened, is_bad, 0.0);
  loaded.weights = worker.upload(loader_slot::screened_weights, screened);
  loaded.weight_range = measure(worker, {loaded.weights, Type::f64, 1, weights.size(), weights.missing});
}

std::optional<CellTile> TileLoader::load(Worker& worker, const CellBox& box, const Box& tile) const {
  CellTile loaded = lay_out(box, tile);
  const bool belongs = keys_.input == nullptr || load_groups(worker, box, tile, loaded);
  // Values without a key are read too, so that whether one of them is refused does not depend on the tiles.
  if (belongs || (box.groups.begin == 0 && reduction_.groups->missing_keys() > 0))
    loaded.values = worker.load(reduction_.data, region_of(tile, tiling_.shape()), type_);
  if (!belongs) return {};
  if (weights_.input != nullptr) load_weights(worker, tile, loaded);
  return loaded;
}

}  // namespace shardrun::cells
