#include "engine/cells/cell_sums.hpp"

#include "core/bytes.hpp"
#include "engine/cells/tile_loader.hpp"
#include "kernels/cells/add.hpp"

namespace shardrun::cells {

template <class Archive>
void serialize(Archive& archive, CellFormat& format) {
  archive(format.has_seen, format.has_missing, format.has_non_finite, format.has_extremes, format.has_positions);
  for (LimbRange& limbs : format.sums) archive(limbs.first, limbs.end);
}

namespace {

namespace sums_slot {
enum : std::uint8_t { table = 110, totals, batch, keys };
}

// Of a cell with weighted squares of the whole range of float64.
constexpr Index widest_cell_bytes = 3072;

// Checkpoints store these.
struct SavedPiece {
  Range cells;
  std::vector<std::int64_t> planes;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(cells, planes);
  }
};
struct SavedSums {
  CellFormat format;
  Index kept_cells = 0;  // the others were given up
  std::vector<SavedPiece> pieces;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(format, kept_cells, pieces);
  }
};

CellBlock planes_in(std::int64_t* words, const CellFormat& format, Index cells) {
  CellBlock planes = CellBlock::shaped(format, cells, true);
  planes.words = words;
  return planes;
}

// What ordinary values need: those from a millionth to a thousand.
Index guess_words(const CellSums::Request& request) {
  const Magnitudes ordinary{same_bits<std::int64_t>(1e-6), -same_bits<std::int64_t>(1e3)};
  return TileTerms::of(request.wanted, ordinary, request.type, ordinary, request.weight_type)
      .format(request.line_length)
      .words();
}

}  // namespace

CellSums::CellSums(Executor& executor, const Request& request)
    : executor_(executor),
      request_(request),
      expected_words_(guess_words(request)),
      adders_(executor.workers().size()) {}

// A checkpoint holds up to three more copies.
Index CellSums::most_bytes() const { return request_.bytes / 4; }

Index CellSums::cells_that_fit() const {
  const Index words = request_.has_runs ? expected_words_ : round_up(expected_words_, 4);
  return std::max<Index>(most_bytes() / 8 / std::max<Index>(words, 1), 1);
}

CellStore::Layout CellSums::layout_for(Index cells) const {
  constexpr Index mebibyte = 1 << 20;
  const Index workers = executor_.budget().workers;
  const Index bytes = 8 * round_up(expected_words_, 4) * cells;
  // Scattered values would have to be sorted by their blocks, if workers shared those.
  const bool spares_sorting = !request_.has_runs && bytes <= 32 * mebibyte && request_.line_length >= 16 * workers;
  const bool has_copies =
      !executor_.on_gpu() && (bytes <= mebibyte || spares_sorting) && 2 * bytes * workers <= most_bytes();
  const Index copies = has_copies ? workers : 1;

  Index block = std::max<Index>(cells / 64, 4096);
  if (has_copies) block = 2 * cells;
  if (!has_copies && !executor_.on_gpu() && request_.has_runs) block = std::clamp<Index>(cells / 256, 1024, 65536);
  // The first block is never given up, so it must fit however wide it grows.
  block = std::min(block, std::max<Index>(most_bytes() / copies / widest_cell_bytes, 256));
  return {.cells = cells,
          .block_bits = std::min(bit_width(block) - 1, 30),
          .copies = copies,
          .in_planes = request_.has_runs,
          .most_bytes = most_bytes()};
}

void CellSums::begin(Index cells, const std::string& saved) {
  store_.reset();
  CellStore::Layout layout = layout_for(cells);
  if (saved.empty()) {
    store_.emplace(layout);
    return;
  }
  auto sums = from_bytes<SavedSums>(saved);
  if (sums.kept_cells < cells)
    layout.block_bits = std::min(layout.block_bits, std::countr_zero(bits_of(sums.kept_cells)));
  store_.emplace(layout);
  if (sums.kept_cells < cells) store_->keep_at_most(sums.kept_cells >> layout.block_bits);
  if (!executor_.world().is_root()) return;
  for (const SavedPiece& piece : sums.pieces) {
    std::int64_t* words = executor_.lead().upload(sums_slot::totals, piece.planes);
    restore(planes_in(words, sums.format, piece.cells.size()), piece.cells);
  }
  executor_.lead().backend().wait();
}

void CellSums::restore(const CellBlock& saved, Range cells) {
  Backend& backend = executor_.lead().backend();
  const int bits = store_->layout().block_bits;
  for (Index number = cells.begin >> bits; number <= (cells.end - 1) >> bits; ++number) {
    const CellBlock* block = store_->prepare(backend, number, 0, saved.format, 0);
    if (block == nullptr) return;
    const Range own = store_->cells_of(number);
    const Range both = own.overlap(cells);
    backend.run(
        Absorb{block->slice(both.begin - own.begin, both.size()), saved.slice(both.begin - cells.begin, both.size())});
  }
}

void CellSums::add(Worker& worker, const CellTile& tile) {
  if (tile.cells_begin >> store_->layout().block_bits >= store_->kept_blocks()) return;
  const auto terms = TileTerms::of(request_.wanted, measure(worker, tile.values), request_.type, tile.weight_range,
                                   request_.weight_type);
  const CellFormat format = terms.format(request_.line_length);
  if (executor_.on_gpu()) return add_on_gpu(worker, tile, terms, format);
  {
    CellStore::Cursor cursor(*store_, worker, format);
    adders_[worker.number()].add(tile, terms, request_.has_runs, cursor);
  }
  store_->free_given_up();
}

// The workers take turns, since no block may widen or move its carries under another's kernel. Their reads still
// overlap.
void CellSums::add_on_gpu(Worker& worker, const CellTile& tile, const TileTerms& terms, const CellFormat& format) {
  const std::scoped_lock held(gpu_mutex_);
  const int bits = store_->layout().block_bits;
  const Index first = tile.cells_begin >> bits;
  std::vector<CellBlock> blocks;
  for (Index number = first; number <= (tile.cells_end - 1) >> bits; ++number) {
    const CellBlock* block = store_->prepare(worker.backend(), number, 0, format, tile.steps());
    blocks.push_back(block == nullptr ? CellBlock{} : *block);
  }
  worker.backend().run(AddTile{tile, terms, {worker.upload(sums_slot::table, blocks), first, bits}});
  worker.backend().wait();
  store_->free_given_up();
}

CellSums::Agreement CellSums::agree() {
  const Timed timed(executor_.seconds().combine);
  World& world = executor_.world();
  Agreement agreed{TileTerms{.wanted = request_.wanted}.format(0)};
  for (Index block = 0; block < store_->kept_blocks(); ++block) {
    const auto copies = store_->copies_of(block);
    for (const CellBlock& copy : copies) agreed.format = agreed.format.united(copy.format);
    agreed.holders.push_back(copies.empty() ? 0 : 1);
  }
  struct Report {
    CellFormat format;
    Index kept_blocks;
    Index widest;
  };
  Index widest = 0;
  for (const Report& report : world.gather(Report{agreed.format, store_->kept_blocks(), store_->widest()})) {
    agreed.format = agreed.format.united(report.format);
    store_->keep_at_most(report.kept_blocks);
    widest = std::max(widest, report.widest);
  }
  expected_words_ = std::max(widest, Index{agreed.format.words()});
  store_->free_given_up();
  agreed.holders.resize(store_->kept_blocks());
  world.combine(agreed.holders, Combine::sum);
  return agreed;
}

std::vector<CellSums::Piece> CellSums::pieces_of(const Agreement& agreed,
                                                 const std::function<bool(Index)>& is_wanted) const {
  // The words of a piece and its results share a worker's memory.
  constexpr Index result_words = 16;
  const Index allowed = executor_.budget().worker_bytes / 16 / (agreed.format.words() + result_words);
  const Index step = std::min(allowed, executor_.on_gpu() ? Index{1} << 20 : Index{1} << 14);
  std::vector<Piece> pieces;
  for (Index block = 0; block < std::ssize(agreed.holders); ++block) {
    if (!is_wanted(block)) continue;
    const Range cells = store_->cells_of(block);
    for (Index i = 0; i < cells.pieces(step); ++i) pieces.push_back({cells.piece(i, step)});
  }
  return pieces;
}

std::vector<CellBlock> CellSums::copies_of(const Piece& piece) const {
  const Index block = piece.cells.begin >> store_->layout().block_bits;
  auto copies = store_->copies_of(block);
  for (CellBlock& copy : copies)
    copy = copy.slice(piece.cells.begin - store_->cells_of(block).begin, piece.cells.size());
  return copies;
}

void CellSums::combine_ranks(const CellBlock& totals) {
  const CellFormat& format = totals.format;
  executor_.combine(totals.words, totals.words, format.least_word() * totals.cells, Combine::sum);
  if (!format.has_extremes) return;
  std::int64_t* keys = &totals.at(0, format.least_word());
  std::int64_t* best =
      format.has_positions ? executor_.lead().scratch<std::int64_t>(sums_slot::keys, 2 * totals.cells) : keys;
  executor_.combine(keys, best, 2 * totals.cells, Combine::min);
  if (!format.has_positions) return;
  executor_.lead().backend().run(AdoptKeys{totals, best});
  std::int64_t* positions = &totals.at(0, format.least_at_word());
  executor_.combine(positions, positions, 2 * totals.cells, Combine::min);
}

// Visits the totals of all ranks, a batch of pieces at a time. The blocks stay as they are.
void CellSums::combine(std::span<Piece> pieces, const CellFormat& format, const BatchVisitor& visit) {
  const Index batch_bytes = std::min<Index>(most_bytes(), executor_.on_gpu() ? 64 << 20 : 16 << 20);
  const Index batch_cells = batch_bytes / 8 / std::max(format.words(), 1);
  while (!pieces.empty()) {
    Index count = 0;
    Index cells = 0;
    for (; count < std::ssize(pieces) && cells <= batch_cells; ++count)
      pieces[count].place = std::exchange(cells, cells + pieces[count].cells.size());
    Worker& lead = executor_.lead();
    const CellBlock totals =
        planes_in(lead.scratch<std::int64_t>(sums_slot::batch, cells * (format.words() + 1)), format, cells);
    clear(lead.backend(), totals);
    executor_.for_all(count, [&](Worker& worker, Index i) {
      for (const CellBlock& copy : copies_of(pieces[i]))
        worker.backend().run(Absorb{totals.slice(pieces[i].place, copy.cells), copy});
    });
    combine_ranks(totals);
    visit(totals, pieces.first(count));
    pieces = pieces.subspan(count);
  }
}

std::string CellSums::save() {
  const Agreement agreed = agree();
  SavedSums saved{agreed.format, store_->cells_of(store_->kept_blocks() - 1).end};
  auto pieces = pieces_of(agreed, [&](Index block) { return agreed.holders[block] > 0; });
  combine(pieces, agreed.format, [&](const CellBlock& totals, std::span<const Piece> batch) {
    if (!executor_.world().is_root()) return;
    const auto words = copy_to_host(executor_.lead().backend(), totals.words, totals.cells * agreed.format.words());
    for (const Piece& piece : batch) {
      auto& planes = saved.pieces.emplace_back(piece.cells).planes;
      for (int word = 0; word < agreed.format.words(); ++word) {
        const auto first = words.begin() + word * totals.cells + piece.place;
        planes.insert(planes.end(), first, first + piece.cells.size());
      }
    }
  });
  return to_bytes(saved);
}

Index CellSums::finish(const Finish& write) {
  const World& world = executor_.world();
  const Agreement agreed = agree();
  auto shared = pieces_of(agreed, [&](Index block) { return agreed.holders[block] > 1; });
  combine(shared, agreed.format, [&](const CellBlock& totals, std::span<const Piece> batch) {
    const Range mine = Range{0, std::ssize(batch)}.share(world.rank(), world.size());
    executor_.for_all(mine.size(), [&](Worker& worker, Index i) {
      const Piece& piece = batch[mine.begin + i];
      write(worker, totals.slice(piece.place, piece.cells.size()), piece.cells);
    });
  });

  const auto own = pieces_of(agreed, [&](Index block) {
    const Index holders = agreed.holders[block];
    return holders == 0 ? block % world.size() == world.rank() : holders == 1 && !store_->copies_of(block).empty();
  });
  executor_.for_all(std::ssize(own), [&](Worker& worker, Index i) {
    const Range cells = own[i].cells;
    const auto copies = copies_of(own[i]);
    if (copies.size() == 1) return write(worker, copies.front(), cells);
    auto* words = worker.scratch<std::int64_t>(sums_slot::totals, cells.size() * (agreed.format.words() + 1));
    const CellBlock totals = planes_in(words, agreed.format, cells.size());
    clear(worker.backend(), totals);
    for (const CellBlock& copy : copies) worker.backend().run(Absorb{totals, copy});
    write(worker, totals, cells);
  });
  const Index finished = store_->cells_of(store_->kept_blocks() - 1).end;
  store_.reset();
  return finished;
}

}  // namespace shardrun::cells
