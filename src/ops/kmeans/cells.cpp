#include "ops/kmeans/cells.hpp"

namespace shardrun::kmeans {
namespace {

// A cell that overflows is cut into equal parts. One that dwindles hands its centroids to the others, and so do the
// smallest if there are too many.
constexpr Index least_members = 4;

// Up to one whole cell of means takes a row no longer than a few.
Index first_cells(Index k) { return std::max(k / half_cell, std::min<Index>(k / 8, 224)); }
Index most_staying_cells(Index k) { return first_cells(k) * 9 / 8; }
Index most_cells(Index k, bool is_indexed) {
  return ceil_div(k, cell_places) + (is_indexed ? most_staying_cells(k) : 0);
}
Index most_means(Index k) { return round_up(most_cells(k, true), cell_places); }

// Of `places`, those that need room for values.
Index filled_places(Index places, Index k, Coding coding, bool is_indexed) {
  return coding.is_precise && !is_indexed ? round_up(k, precise_group) : places;
}

Index code_bytes(Index k, Coding coding, bool is_indexed) {
  const Index places = most_cells(k, is_indexed) * cell_places;
  return places * coding.row_bytes() - (places - filled_places(places, k, coding, is_indexed)) * coding.value_bytes();
}

// The numbers below `count`, in whole cells.
std::vector<Label> in_order(Index count) {
  std::vector<Label> labels(round_up(count, cell_places), no_label);
  std::iota(labels.begin(), labels.begin() + count, 0);
  return labels;
}

// Puts each centroid of `members` in the group homes[place], in the same order, and cuts the groups into cells.
std::vector<Label> cut_into_cells(std::span<const Label> members, std::span<const Label> homes, Index groups) {
  std::vector<Index> sizes(groups);
  const auto for_each_member = [&](auto visit) {
    for (std::size_t first = 0; first < members.size(); first += cell_places) {
      for (std::size_t place = first; place < first + cell_places && members[place] != no_label; ++place)
        visit(members[place], homes[place]);
    }
  };
  for_each_member([&](Label /*label*/, Label home) { ++sizes[home]; });
  struct Cursor {
    Index place;
    Index left;  // in its cell
    Index cell_size;
  };
  std::vector<Cursor> cursors;
  Index cells = 0;
  for (const Index size : sizes) {
    const Index cell_size = size == 0 ? 0 : ceil_div(size, ceil_div(size, cell_places));
    cursors.push_back({cells * cell_places, cell_size, cell_size});
    cells += size == 0 ? 0 : ceil_div(size, cell_size);
  }
  std::vector<Label> cut(cells * cell_places, no_label);
  for_each_member([&](Label label, Label home) {
    Cursor& cursor = cursors[home];
    cut[cursor.place++] = label;
    if (--cursor.left == 0) cursor = {round_up(cursor.place, cell_places), cursor.cell_size, cursor.cell_size};
  });
  return cut;
}

// Finds the nearest of the centroids that the probes reach.
void match(Worker& worker, const Codes& rows, const Codes& centroids, const Label* labels, Probes probes,
           Match* matches) {
  SearchKernels& kernels = worker.backend().kmeans().search();
  auto* found = worker.scratch<BestTwo>(slot::best_two, rows.count * probes.count);
  kernels.rank_cells(rows, centroids, probes, found);
  kernels.match(found, rows.count, probes, labels, matches);
}

}  // namespace

Cells::Cells(Executor& executor, Index k, Coding coding, FramedCentroids centroids, bool is_indexed)
    : executor_(executor), k_(k), coding_(coding), centroids_(centroids), is_indexed_(is_indexed) {
  Backend& backend = executor.lead().backend();
  const Index places = most_cells(k, is_indexed) * cell_places;
  device_members_ = backend.allocate(places * Index{sizeof(Label)});
  centroid_codes_ = backend.allocate(code_bytes(k, coding, is_indexed));
  if (!is_indexed_) return;
  homes_ = backend.allocate(places * Index{sizeof(Label)});
  means_ = backend.allocate(4 * most_means(k) * coding.width);
  mean_numbers_ = backend.allocate(most_means(k) * Index{sizeof(Label)});
  mean_codes_ = backend.allocate(most_means(k) * coding.row_bytes());
}

Index Cells::bytes(Index k, Coding coding, bool is_indexed) {
  return code_bytes(k, coding, is_indexed) + most_cells(k, is_indexed) * cell_places * 24 +
         (is_indexed ? most_means(k) * (coding.row_bytes() + 4 * coding.width + 4) : 0);
}

Index Cells::scratch_row_bytes() const {
  const Index cells = most_cells(k_, is_indexed_);
  return is_indexed_ ? 2 * most_means(k_) + 4 * cells + 16 * Index{most_probes} : 8 * cells;
}

Codes Cells::centroid_codes() const {
  const Index places = std::ssize(members_);
  return Codes::at(centroid_codes_.data(), coding_, places, filled_places(places, k_, coding_, is_indexed_));
}

void Cells::set_members(std::vector<Label> members) {
  members_ = std::move(members);
  copy_to_device(executor_.lead().backend(), members_, device_members_.data<Label>());
}

void Cells::encode() {
  const Codes codes = centroid_codes();
  executor_.for_each_share({0, codes.count}, coding_.width, [&](Worker& worker, Range places) {
    worker.backend().kmeans().search().encode_centroids(centroids_, device_members_.data<Label>() + places.begin,
                                                        codes.slice(places.begin, places.size()));
  });
}

void Cells::average() {
  executor_.for_each_share({0, cell_count()}, k_ / cell_count() * coding_.width, [&](Worker& worker, Range cells) {
    worker.backend().kmeans().search().average_cells(centroids_,
                                                     device_members_.data<Label>() + cells.begin * cell_places,
                                                     cells.size(), {means()[cells.begin], coding_.width});
  });
  encode_means(in_order(cell_count()));
}

// `cells` are the numbers of those whose means are wanted, and then no_label.
void Cells::encode_means(const std::vector<Label>& cells) {
  mean_places_ = std::ssize(cells);
  Backend& backend = executor_.lead().backend();
  copy_to_device(backend, cells, mean_numbers_.data<Label>());
  backend.kmeans().search().encode_centroids(means(), mean_numbers_.data<Label>(), mean_codes());
}

void Cells::build(Random random) {
  if (is_indexed_) {
    const Index count = first_cells(k_);
    std::vector<Label> seeds(count * cell_places, no_label);
    for (Index i = 0; i < count; ++i) {
      const Range share = Range{0, k_}.share(i, count);
      seeds[i * cell_places] = static_cast<Label>(share.begin + static_cast<Index>(random.below(i, share.size())));
    }
    set_members(std::move(seeds));
    average();
  }
  set_members(in_order(k_));
  encode();
  if (!is_indexed_) return;
  assign_to_means();
  for (int round = 0; round < 3; ++round) regroup();
}

void Cells::regroup() {
  encode();
  if (!is_indexed_) return;
  std::vector<Index> sizes;
  for (auto cell = members_.begin(); cell != members_.end(); cell += cell_places)
    sizes.push_back(std::partition_point(cell, cell + cell_places, [](Label label) { return label != no_label; }) -
                    cell);
  const auto size_of = [&](Label cell) { return sizes[cell]; };
  std::vector<Label> staying(cell_count());
  std::iota(staying.begin(), staying.end(), 0);
  std::erase_if(staying, [&](Label cell) { return size_of(cell) < least_members; });
  std::ranges::stable_sort(staying, std::greater(), size_of);
  staying.resize(std::min(std::ssize(staying), most_staying_cells(k_)));
  staying.resize(round_up(std::ssize(staying), cell_places), no_label);
  encode_means(staying);
  assign_to_means();
}

// The codes of the centroids must be those of members_.
void Cells::assign_to_means() {
  const Codes codes = centroid_codes();
  const Codes means = mean_codes();
  const Probes all{.count = static_cast<int>(means.count / cell_places)};
  executor_.for_each_share({0, codes.count}, mean_places_ * coding_.width / 64 + 1, [&](Worker& worker, Range places) {
    auto* matches = worker.scratch<Match>(slot::matches, places.size());
    match(worker, codes.slice(places.begin, places.size()), means, mean_numbers_.data<Label>(), all, matches);
    worker.backend().kmeans().search().take_matches(
        {.rows = {.rows = places.size()}, .labels = homes_.data<Label>() + places.begin}, matches);
  });
  set_members(
      cut_into_cells(members_, executor_.lead().download(homes_.data<Label>(), codes.count), most_cells(k_, true)));
  average();
  encode();
}

Cells::Layout Cells::layout() const {
  return {members_,
          copy_to_host(executor_.lead().backend(), means().values, is_indexed_ ? cell_count() * coding_.width : 0)};
}

void Cells::restore(Layout layout) {
  set_members(std::move(layout.members));
  encode();
  if (!is_indexed_) return;
  copy_to_device(executor_.lead().backend(), layout.means, means().values);
  encode_means(in_order(cell_count()));
}

void Cells::search(Worker& worker, const Codes& rows, int probes, Index room, Match* matches) const {
  SearchKernels& kernels = worker.backend().kmeans().search();
  const auto cells = static_cast<int>(cell_count());
  const Range all{0, rows.count};
  const Index pieces = all.pieces(std::clamp<Index>(room / scratch_row_bytes(), 1, 1 << 22));
  for (Index i = 0; i < pieces; ++i) {
    const Range piece = all.share(i, pieces);
    const Codes some = rows.slice(piece.begin, piece.size());
    Probes chosen{.count = cells};
    if (is_indexed_ && probes < cells) {
      const Codes means = mean_codes();
      auto* ranks = worker.scratch<ShortRank>(slot::ranks, some.count * means.count);
      auto* nearest = worker.scratch<int>(slot::probes, some.count * probes);
      kernels.find_nearest_places(some, means, cells, probes, ranks, nearest);
      chosen = {nearest, probes};
    }
    match(worker, some, centroid_codes(), device_members_.data<Label>(), chosen, matches + piece.begin);
  }
}

}  // namespace shardrun::kmeans
