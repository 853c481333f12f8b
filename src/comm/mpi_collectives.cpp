#include "comm/collectives.hpp"
#include "core/region.hpp"

namespace shardrun {
namespace {

class MpiCollectives final : public Collectives {
 public:
  explicit MpiCollectives(World& world) : world_(world) {}

  std::string_view name() const override { return world_.size() == 1 ? "none" : "mpi"; }

  void combine(Backend& backend, const std::int64_t* from, std::int64_t* to, Index count, Combine how) override {
    backend.copy(to, from, 8 * count);
    if (world_.size() == 1) return;
    // Pieces keep the host's copy, and MPI's own, small.
    constexpr Index piece_words = 1 << 18;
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

 private:
  World& world_;
};

}  // namespace

std::unique_ptr<Collectives> make_mpi_collectives(World& world) { return std::make_unique<MpiCollectives>(world); }

}  // namespace shardrun
