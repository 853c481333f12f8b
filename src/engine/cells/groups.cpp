#include "engine/cells/groups.hpp"

#include "engine/cells/key_set.hpp"
#include "kernels/cells/find_groups.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun::cells {
namespace {

constexpr Index most_groups = std::numeric_limits<std::int32_t>::max();

// Reads keys on the host, whatever the device.
class KeyReader {
 public:
  using Bounds = std::function<bool(std::int64_t least, std::int64_t greatest)>;

  // The keys that are present, as ordered_key() gives them, or none if `are_known` is true of their bounds. They last
  // until the next call.
  std::span<const std::int64_t> read(const Input& key, Range elements, const Bounds& are_known) {
    stored_.resize(elements.size());
    keys_.resize(elements.size());
    const View view = key.read(Region::flat(elements), stored_.data());
    return std::span(keys_).first(with_type(
        view.type, [&]<class T>(T) { return is_known<T>(view, are_known) ? 0 : order<T>(view, key, elements.begin); }));
  }

  Index missing = 0;

 private:
  template <class T>
  using Widened =
      std::conditional_t<is_float_v<T>, double, std::conditional_t<std::is_signed_v<T>, Index, std::uint64_t>>;

  // Finding the bounds of integers is many times faster than looking each one up.
  template <class T>
  static bool is_known(const View& view, const Bounds& are_known) {
    if constexpr (!is_float_v<T>) {
      std::pair<T, T> bounds;
      cpu::with_simd([&bounds, stored = view.as<T>(), count = view.size()](auto) {
        T least = *stored;
        T greatest = *stored;
        for (Index i = 0; i < count; ++i) {
          const T value = stored[i];
          least = value < least ? value : least;
          greatest = value > greatest ? value : greatest;
        }
        bounds.first = least;
        bounds.second = greatest;
      });
      // The mark for missing values is never added, so it is not among keys that are known.
      return are_known(ordered_key(Widened<T>{bounds.first}), ordered_key(Widened<T>{bounds.second}));
    }
    return false;
  }

  template <class T>
  Index order(const View& view, const Input& key, Index first) {
    const T* __restrict stored = view.as<T>();
    std::int64_t* __restrict keys = keys_.data();
    const Index count = view.size();
    if (!is_float_v<T> && !view.missing.declared) {
      for (Index i = 0; i < count; ++i) keys[i] = ordered_key(static_cast<Widened<T>>(stored[i]));
      return count;
    }
    Index present = 0;
    for (Index i = 0; i < count; ++i) {
      if (lacks_key(stored[i], view.missing)) continue;
      const auto value = static_cast<Widened<T>>(stored[i]);  // NOLINT(bugprone-signed-char-misuse)
      if constexpr (is_float_v<T>) {
        if (!(std::abs(value) < 0x1p63) || static_cast<double>(ordered_key(value)) != value) {
          throw bad_input(
              "the keys of --by must be whole numbers below 2^63, but {} is {}; floor() or round() of an "
              "expression makes them so",
              key.describe(first + i), static_cast<Arithmetic<T>>(stored[i]));
        }
      }
      keys[present++] = ordered_key(value);
    }
    missing += count - present;
    return present;
  }

  std::vector<std::int64_t> stored_;
  std::vector<std::int64_t> keys_;
};

Range elements_of_rank(const World& world, const Input& key) {
  const std::vector<Index>& bounds = key.shard_bounds();
  if (bounds.empty()) return Range{0, count_of(key.shape())}.share(world.rank(), world.size());
  return {bounds[world.rank()] * key.columns(), bounds[world.rank() + 1] * key.columns()};
}

}  // namespace

Groups::Groups(Executor& executor, const Input& key) : type_(is_unsigned(key.type()) ? Type::u64 : Type::i64) {
  World& world = executor.world();
  const Range mine = elements_of_rank(world, key);
  const Index worker_bytes = executor.budget().worker_bytes;
  const Index step =
      std::min(std::max(cpu_tile_bytes, key.least_tile_bytes()) / size_of(key.type()), worker_bytes / 48);
  Index least = no_index;
  if (KeyReader reader; mine.size() > 0) {
    for (const std::int64_t sampled : reader.read(key, mine.piece(0, 1024), [](auto...) { return false; }))
      least = std::min(least, sampled);
  }
  const Index bits = std::min({64 * count_of(key.shape()) + (1 << 16), 4 * worker_bytes, Index{1} << 28});
  KeySet seen(executor, world.combined(least, Combine::min), bits);

  std::vector<KeyReader> readers(executor.workers().size());
  const auto value_bytes = static_cast<double>(size_of(key.type()));
  Progress::Stage stage(executor.progress(), "finding the groups", static_cast<double>(mine.size()) * value_bytes);
  executor.for_each(mine.pieces(step), [&](Worker& worker, Index number) {
    const Timed timed(worker.seconds_reading);
    const Range piece = mine.piece(number, step);
    seen.add(worker,
             readers[worker.number()].read(key, piece, std::bind_front(&KeySet::has_all, &seen, std::cref(worker))));
    worker.bytes_read += piece.size() * size_of(key.type());
    stage.add(static_cast<double>(piece.size()) * value_bytes);
  });
  for (const KeyReader& reader : readers) missing_keys_ += reader.missing;
  readers.clear();
  missing_keys_ = world.combined(missing_keys_, Combine::sum);
  keys_ = seen.take();
  if (size() > most_groups) throw bad_input("{} has more than {} distinct keys", key.name(), most_groups);
}

}  // namespace shardrun::cells
