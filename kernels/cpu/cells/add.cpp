#include "kernels/cpu/cells/add.hpp"

#include <numeric>
#include <utility>
#include <vector>

#include "kernels/cells/add.hpp"
#include "kernels/cpu/cells/piece.hpp"
#include "kernels/cpu/loops.hpp"

namespace shardrun::cpu {

using namespace cells;

namespace {

// The distance between planes is no power of two, so that they do not compete for the same sets of the cache.
constexpr Index plane_step = piece_size + 8;

// Planes of cells that are empty between uses.
class EmptyPlanes {
 public:
  const CellBlock& shaped(const CellFormat& format) {
    if (planes_.words != nullptr && planes_.format == format) return planes_;
    memory_ = Buffer::host(8 * plane_step * format.words());
    planes_ = {memory_.data<std::int64_t>(), format, piece_size, 1, plane_step};
    for (int word = 0; word < format.words(); ++word)
      std::fill_n(&planes_.at(0, word), plane_step, word < format.least_word() ? 0 : no_index);
    return planes_;
  }

 private:
  Buffer memory_;
  CellBlock planes_;
};

// GCC drops the call of a function that only prefetches, unless it is inlined first.
[[gnu::always_inline]] inline void prefetch(const CellBlock& planes, Index first, Index count) {
  const Index end = std::min(first + count, planes.cells);
  for (int word = 0; word < planes.format.words(); ++word) {
    for (Index cell = first; cell < end; cell += 8) __builtin_prefetch(&planes.at(cell, word), 1, 2);
  }
}

}  // namespace

class CellAdder::State {
 public:
  void add(const CellTile& tile, const TileTerms& terms, bool in_planes, BlockAccess& blocks) {
    tile_ = &tile;
    terms_ = &terms;
    blocks_ = &blocks;
    if (!terms.is_plain) return add_value_by_value();
    digits_ = terms.format(0);
    lanes_ = lane_planes_.shaped(digits_);
    const int along = choose_axis(in_planes);
    if (along < 0) return add_scattered();
    tile.axis[along].is_reduced() ? add_runs_to_one_cell(along) : add_runs_to_planes(along);
  }

 private:
  // The axis that the vectors run along. It is negative if the cells must be listed.
  int choose_axis(bool in_planes) const {
    int best = -1;
    for (int i = tile_->axes - 1; i >= 0; --i) {
      const TileAxis& axis = tile_->axis[i];
      const bool serves = !axis.has_keys() && (axis.is_reduced() || (in_planes && axis.step.cell == 1));
      if (!serves || axis.length < least_run) continue;
      if (i == tile_->axes - 1) return i;
      if (best < 0 || axis.length > tile_->axis[best].length) best = i;
    }
    return best;
  }

  Index within_block(Index cell) const { return cell & ((Index{1} << blocks_->bits) - 1); }

  void load_run(const Offsets& first, const TileAxis& axis, Index count) {
    piece_.load(tile_->values, *terms_,
                {.count = static_cast<int>(count), .first = first, .step = axis.step, .weights = tile_->weights});
  }

  void add_piece_to(const CellBlock& planes) {
    piece_.add_to(planes, *terms_, digits_);
    if (digits_.has_extremes) piece_.offer_to(planes);
  }

  // Each lane sums its own share of the runs, until the cell changes.
  void add_runs_to_one_cell(int along) {
    const TileAxis& axis = tile_->axis[along];
    const auto lanes = static_cast<int>(std::min<Index>(axis.length, piece_size));
    Index current = left_out;
    Index steps = 0;
    const auto hand_over = [&] {
      if (current == left_out) return;
      collapse(lanes_, lanes, blocks_->acquire(current >> blocks_->bits, steps), within_block(current));
      if (std::exchange(steps, 0) > 4 * piece_size) blocks_->release();  // the next cell will take a while too
    };
    for (Index run = 0; run < tile_->values.size() / axis.length; ++run) {
      const Offsets first = tile_->offsets_of(run, along);
      const Index cell = tile_->cell_at(first);
      if (cell == left_out) continue;
      if (cell != current) hand_over();
      current = cell;
      steps += axis.length;
      for (Index done = 0; done < axis.length; done += piece_size) {
        load_run(first.moved(axis.step, done), axis, std::min<Index>(piece_size, axis.length - done));
        add_piece_to(lanes_);
      }
    }
    hand_over();
  }

  // All the runs take their turn at a few cells, while those are in the cache.
  void add_runs_to_planes(int along) {
    const TileAxis& axis = tile_->axis[along];
    runs_.resize(tile_->values.size() / axis.length);
    for (Index run = 0; run < std::ssize(runs_); ++run) runs_[run] = tile_->offsets_of(run, along);
    const Index stretch = axis.length <= 4 * piece_size ? axis.length : 2 * piece_size;
    // Each run fetches its share of the next stretch of cells.
    const Index share = round_up(ceil_div(piece_size, std::ssize(runs_)), 8);
    for (Index begin = 0; begin < axis.length; begin += stretch) {
      for (const Offsets& first : runs_) {
        const Index first_cell = tile_->cell_at(first);
        for (Index done = begin, end = std::min(begin + stretch, axis.length); first_cell != left_out && done < end;) {
          const Index cell = within_block(first_cell + done);
          const Index count = std::min({Index{piece_size}, end - done, (Index{1} << blocks_->bits) - cell});
          load_run(first.moved(axis.step, done), axis, count);
          if (const CellBlock* block = blocks_->acquire((first_cell + done) >> blocks_->bits, 1)) {
            const Index ahead = (&first - runs_.data()) * share;
            if (ahead < count) prefetch(*block, cell + stretch + ahead, share);
            add_piece_to(block->slice(cell, count));
          }
          done += count;
        }
      }
    }
  }

  // Gives each value its cell, weight and position in lists. Returns whether any is left out.
  bool list_cells() {
    const CellTile& tile = *tile_;
    const Index size = tile.values.size();
    cells_.resize(size);
    weights_.resize(tile.weights == nullptr ? 0 : size);
    positions_.resize(digits_.has_positions ? size : 0);
    const auto longest = std::ranges::max_element(tile.axis, tile.axis + tile.axes, {}, &TileAxis::length) - tile.axis;
    const int along = tile.axis[tile.axes - 1].length >= least_run ? tile.axes - 1 : static_cast<int>(longest);
    const auto [length, step] = tile.axis[along];
    std::uint32_t any = 0;
    with_simd([&, length = length, step = step](auto) {
      for (Index run = 0; run < size / length; ++run) {
        const Offsets first = tile.offsets_of(run, along);
        static constexpr std::int32_t only_group = 0;
        const std::int32_t* __restrict groups = tile.groups == nullptr ? &only_group : tile.groups + first.key;
        std::uint32_t* __restrict cells = &cells_[first.value];
        const auto fill = [&, group_cells = static_cast<std::uint32_t>(tile.group_cells)](auto value_step,
                                                                                          auto key_step) {
          std::uint32_t found = 0;
          for (Index i = 0; i < length; ++i) {
            const auto group = static_cast<std::uint32_t>(groups[i * key_step]);
            const std::uint32_t cell = group * group_cells + static_cast<std::uint32_t>(first.cell + i * step.cell);
            cells[i * value_step] = cell | (group & absent);
            found |= group;
          }
          any |= found;
        };
        constexpr std::integral_constant<Index, 1> one;
        step.value == 1 && step.key == 1 ? fill(one, one) : fill(step.value, step.key);
        for (Index i = 0; !weights_.empty() && i < length; ++i)
          weights_[first.value + i * step.value] = tile.weights[first.weight + i * step.weight];
        for (Index i = 0; !positions_.empty() && i < length; ++i)
          positions_[first.value + i * step.value] = first.position + i * step.position;
      }
    });
    return (any & absent) != 0;
  }

  // Sorts the values by their blocks, so that each block is locked once.
  void sort_by_block(Index first_block, Index blocks) {
    const int bits = blocks_->bits;
    const auto bucket_of = [=](std::uint32_t cell) {
      return (cell & absent) != 0 ? blocks : (cell >> bits) - first_block;
    };
    starts_.assign(blocks + 3, 0);
    for (const std::uint32_t cell : cells_) ++starts_[bucket_of(cell) + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    order_.resize(cells_.size());
    sorted_cells_.resize(cells_.size());
    for (std::uint32_t i = 0, size = cells_.size(); i < size; ++i) {
      const std::uint32_t to = starts_[bucket_of(cells_[i]) + 1]++;
      order_[to] = i;
      sorted_cells_[to] = cells_[i] & ((std::uint32_t{1} << bits) - 1);
    }
  }

  void add_scattered() {
    const bool leaves_out = list_cells();
    const Index first_block = tile_->cells_begin >> blocks_->bits;
    const Index blocks = ((tile_->cells_end - 1) >> blocks_->bits) - first_block + 1;
    const Index steps = tile_->steps();
    if (!leaves_out && first_block == 0 && blocks == 1)
      return add_listed(blocks_->acquire(0, steps), cells_.data(), nullptr, std::ssize(cells_));
    sort_by_block(first_block, blocks);
    waiting_.clear();
    for (Index i = 0; i < blocks; ++i) {
      if (starts_[i + 1] > starts_[i]) waiting_.push_back(i);
    }
    // A block that another thread holds is put off, unless there is nothing else to do.
    for (bool waits = false; !waiting_.empty();) {
      waits = std::erase_if(waiting_, [&](Index i) {
                const Index count = starts_[i + 1] - starts_[i];
                const auto block = std::exchange(waits, false)
                                       ? blocks_->acquire(first_block + i, std::min(count, steps))
                                       : blocks_->try_acquire(first_block + i, std::min(count, steps));
                if (block) add_listed(*block, &sorted_cells_[starts_[i]], &order_[starts_[i]], count);
                return block.has_value();
              }) == 0;
    }
  }

  // Without `order`, these are all the tile's values.
  void add_listed(const CellBlock* block, const std::uint32_t* cells, const std::uint32_t* order, Index count) {
    if (block == nullptr) return;
    const CellBlock& spread = spread_planes_.shaped(block->format);
    constexpr Offsets step{.value = 1, .weight = 1, .position = 1};
    constexpr Index cached_bytes = 1 << 20;
    const bool prefetches = order != nullptr || block->bytes() > cached_bytes;
    for (Index done = 0; done < count; done += piece_size) {
      const auto size = static_cast<int>(std::min<Index>(piece_size, count - done));
      const std::uint32_t* own = cells + done;
      for (int i = 0; prefetches && i < size; ++i) __builtin_prefetch(&block->at(own[i], 0), 1, 2);
      piece_.load(tile_->values, *terms_,
                  {.count = size,
                   .first = Offsets{}.moved(step, order == nullptr ? done : 0),
                   .step = step,
                   .listed = order == nullptr ? nullptr : order + done,
                   .weights = weights_.empty() ? nullptr : weights_.data(),
                   .positions = positions_.empty() ? nullptr : positions_.data()});
      // Sorted keys would make each addition wait for the one before.
      if (size >= least_run && std::memcmp(own, own + 1, (size - 1) * sizeof(*own)) == 0) {
        add_piece_to(lanes_);
        collapse(lanes_, size, block, *own);
        continue;
      }
      piece_.add_to(spread, *terms_, digits_);
      scatter(spread, size, *block, own);
      if (digits_.has_extremes) piece_.offer_to(*block, own);
    }
  }

  void add_value_by_value() {
    constexpr Index depth = 8;
    Loops loops;
    const auto block_of = [this](Index& cell) {
      return blocks_->acquire(std::exchange(cell, within_block(cell)) >> blocks_->bits, depth);
    };
    with_kernel_type(tile_->values.type, [&]<class T>(T) { add_by_lanes<T>(loops, *tile_, *terms_, depth, block_of); });
  }

  static constexpr std::uint32_t absent = 1U << 31;  // marks a listed cell as left out

  const CellTile* tile_ = nullptr;
  const TileTerms* terms_ = nullptr;
  BlockAccess* blocks_ = nullptr;
  CellFormat digits_;  // the words that the tile's values reach
  Piece piece_{};

  CellBlock lanes_;  // in that format
  EmptyPlanes lane_planes_;
  EmptyPlanes spread_planes_;  // in the format of the block that is scattered to

  std::vector<Offsets> runs_;
  std::vector<std::uint32_t> cells_;
  std::vector<double> weights_;
  std::vector<Index> positions_;
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> sorted_cells_;
  std::vector<Index> waiting_;
};

CellAdder::CellAdder() : state_(std::make_unique<State>()) {}
CellAdder::~CellAdder() = default;

void CellAdder::add(const CellTile& tile, const TileTerms& terms, bool in_planes, BlockAccess& blocks) {
  state_->add(tile, terms, in_planes, blocks);
}

}  // namespace shardrun::cpu
