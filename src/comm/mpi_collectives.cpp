#include "comm/collectives.hpp"
#include "core/region.hpp"

namespace shardrun {
namespace {

// Pieces keep the host's copy, and MPI's own, small.
constexpr Index piece_bytes = 1 << 21;

class MpiCollectives final : public Collectives {
 public:
  explicit MpiCollectives(World& world) : world_(world) {}

  std::string_view name() const override { return world_.size() == 1 ? "none" : "mpi"; }

  void combine(Backend& backend, const std::int64_t* from, std::int64_t* to, Index count, Combine how) override {
    backend.copy(to, from, 8 * count);
    if (world_.size() == 1) return;
    constexpr Index piece_words = piece_bytes / 8;
    const Range all{0, count};
    std::vector<std::int64_t> words(std::min(count, piece_words));
    for (Index i = 0; i < all.pieces(piece_words); ++i) {
      const Range piece = all.piece(i, piece_words);
      backend.copy(words.data(), to + piece.begin, 8 * piece.size());
      backend.wait();
      world_.combine(std::span(words).first(piece.size()), how, Cargo::payload);
      backend.copy(to + piece.begin, words.data(), 8 * piece.size());
    }
    backend.wait();
  }

  void gather(Backend& backend, const void* mine, void* all, Index bytes) override {
    std::vector<std::byte> sent(bytes);
    std::vector<std::byte> received(bytes * world_.size());
    backend.copy(sent.data(), mine, bytes);
    backend.wait();
    world_.gather(sent, received.data(), Cargo::payload);
    backend.copy(all, received.data(), std::ssize(received));
    backend.wait();
  }

  void gather_parts(Backend& backend, std::byte* array, std::span<const Index> starts) override {
    const int ranks = world_.size();
    Index longest = 0;
    for (int rank = 0; rank < ranks; ++rank) longest = std::max(longest, starts[rank + 1] - starts[rank]);
    const Index step = ceil_div(longest, std::max<Index>(ceil_div(longest * ranks, piece_bytes), 1));
    const Buffer sent = Buffer::host(step);
    const Buffer received = Buffer::host(step * ranks);
    for (Index done = 0; done < longest; done += step) {
      const auto piece_of = [&](int rank) {
        return Range{std::min(starts[rank] + done, starts[rank + 1]),
                     std::min(starts[rank] + done + step, starts[rank + 1])};
      };
      const Range mine = piece_of(world_.rank());
      backend.copy(sent.data(), array + mine.begin, mine.size());
      backend.wait();
      std::fill(sent.data() + mine.size(), sent.data() + step, std::byte{});
      world_.gather({sent.data(), static_cast<std::size_t>(step)}, received.data(), Cargo::payload);
      for (int rank = 0; rank < ranks; ++rank)
        backend.copy(array + piece_of(rank).begin, received.data() + rank * step, piece_of(rank).size());
    }
    backend.wait();
  }

 private:
  World& world_;
};

}  // namespace

std::unique_ptr<Collectives> make_mpi_collectives(World& world) { return std::make_unique<MpiCollectives>(world); }

}  // namespace shardrun
