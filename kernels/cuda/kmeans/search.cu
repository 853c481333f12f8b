#include "kernels/cuda/kmeans/coded.cuh"
#include "kernels/cuda/kmeans/precise.cuh"
#include "kernels/cuda/kmeans/row_loops.cuh"
#include "kernels/cuda/kmeans/scratch.cuh"
#include "kernels/cuda/kmeans/select.cuh"
#include "kernels/kmeans/search_steps.hpp"

namespace shardrun::gpu {
namespace {

// The counts of so many cells fit a block's usual shared memory.
constexpr int most_cells_counted_in_block = 8192;

class Search final : public kmeans::SearchOn<RowLoops> {
 public:
  explicit Search(const Stream& stream) : SearchOn({stream}), stream_(stream) {}

  bool has_fast_products() const override { return true; }

  void find_nearest_places(const Codes& rows, const Codes& centroids, int count, int wanted, ShortRank* ranks,
                           int* places) override {
    const ProbeLists lists = all_cells(rows, centroids);
    rows.coding.is_precise ? rank_precisely(rows, centroids, lists, ranks, {})
                           : multiply<AllRanks>(rows, centroids, lists, {ranks});
    select(ShortRanks{ranks, centroids.count}, rows.count, count, wanted, places);
  }

  void rank_cells(const Codes& rows, const Codes& centroids, Probes probes, BestTwo* found) override {
    const ProbeLists lists = probes.cells == nullptr ? all_cells(rows, centroids) : listed(rows, centroids, probes);
    const BestTwoTable table{found, probes.count};
    if (rows.coding.is_precise) return rank_precisely(rows, centroids, lists, nullptr, table);
    probes.rank_by_class() ? multiply<BestTwoRanks<true>>(rows, centroids, lists, table)
                           : multiply<BestTwoRanks<false>>(rows, centroids, lists, table);
  }

  void select_least(const BestTwo* found, Index rows, int cells, int wanted, int* positions) override {
    select(WholeRanks{&found->best}, rows, 2 * cells, wanted, positions);
  }

  void find_rivals(const Codes& rows, const ProofCodes& centroids, const float* reach, Rivals rivals) override {
    multiply<RivalLists>(rows, centroids.codes, all_cells(rows, centroids.codes), {centroids.halves, reach, rivals});
  }

 private:
  ProbeLists all_cells(const Codes& rows, const Codes& centroids) const {
    const bool is_narrow = stream_.is_hopper && !rows.coding.is_precise && rows.coding.width <= 2 * chunk_bytes;
    return {.rows = static_cast<int>(rows.count),
            .cells = static_cast<int>(centroids.count / cell_places),
            .tile_rows = is_narrow ? ProductShape<4>::tile_rows : ProductShape<2>::tile_rows};
  }

  template <class Ranks>
  void select(Ranks ranks, Index rows, int count, int wanted, int* positions) {
    stream_.launch(select_kernel<Ranks>, blocks_for(rows * warp_size), block_threads, 0, ranks, rows, count, wanted,
                   positions);
  }

  ProbeLists listed(const Codes& rows, const Codes& centroids, Probes probes) {
    ProbeLists lists = all_cells(rows, centroids);
    const Index tiles = lists.most_tiles(probes.count);
    const Index visitors = Index{lists.rows} * lists.cells;
    lists.tiles = reinterpret_cast<CodeTile*>(scratch_.reserve(16 * tiles + 4 * (visitors + lists.cells + 1)));
    lists.visitors = reinterpret_cast<Visitor*>(lists.tiles + tiles);
    lists.counts = reinterpret_cast<int*>(lists.visitors + visitors);
    check(cudaMemsetAsync(lists.counts, 0, 4 * lists.cells, stream_.handle), "clearing memory");
    const bool counts_in_block = lists.cells <= most_cells_counted_in_block;
    stream_.launch(list_probes_kernel, blocks_for(ceil_div(Index{lists.rows} * probes.count, probes_a_thread)),
                   block_threads, counts_in_block ? 4 * lists.cells : 0, probes, lists, counts_in_block);
    stream_.launch(list_tiles_kernel, blocks_for(Index{lists.cells + 1} * warp_size), block_threads, 0, lists,
                   centroids.scales);
    return lists;
  }

  void rank_precisely(const Codes& rows, const Codes& centroids, const ProbeLists& lists, ShortRank* ranks,
                      BestTwoTable table) {
    const dim3 grid =
        lists.visitors == nullptr ? dim3(lists.most_tiles(0), lists.cells) : dim3(lists.most_tiles(table.probes));
    stream_.launch(precise_kernel, grid, lists.tile_rows, 0, rows, centroids, lists, ranks, table);
  }

  template <class Judge>
  void multiply(const Codes& rows, const Codes& centroids, ProbeLists lists, const Judge::Arguments& arguments) {
    lists.divides_tiles = !Judge::needs_all_cells;
    const auto job = ProductJob::of(rows, centroids, lists, stream_);
    const bool is_narrow = lists.tile_rows == ProductShape<4>::tile_rows;
    const auto kernel = is_narrow ? products_kernel<4, Judge> : products_kernel<2, Judge>;
    stream_.allow_all_shared_memory(kernel);
    const Index tiles = lists.visitors == nullptr ? lists.most_tiles(0) * (lists.divides_tiles ? lists.cells : 1)
                                                  : stream_.multiprocessors;
    stream_.launch(kernel, static_cast<unsigned>(std::min<Index>(tiles, stream_.multiprocessors)),
                   is_narrow ? ProductShape<4>::threads : ProductShape<2>::threads, job.shared_bytes(), job, arguments);
  }

  Stream stream_;
  Scratch scratch_;
};

}  // namespace

std::unique_ptr<SearchKernels> make_search_kernels(const Stream& stream) { return std::make_unique<Search>(stream); }

}  // namespace shardrun::gpu
