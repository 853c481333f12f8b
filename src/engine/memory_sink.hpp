// Memory as a sink, on the host or a GPU. A result that follows the rows stays on the rank that has those rows, and a
// combined result is on every rank.
#pragma once

#include <mutex>

#include "comm/world.hpp"
#include "engine/sink.hpp"
#include "kernels/backend.hpp"

namespace shardrun {

// The positions of one rank's part of a result along some of its axes.
struct ResultCoordinate {
  std::string name;  // only an auxiliary one has a name and a list of axes
  std::vector<std::size_t> axes;
  std::shared_ptr<CoordinateValues> numbers;  // or null
  std::vector<std::string> labels;
};

// One rank's part of a result.
struct ResultShard {
  Target target;
  Range rows;  // all of them, unless the target follows the rows
  Buffer memory;
  // Of each dimension, once the sink is committed. The target's own readers last no longer than the inputs.
  std::vector<ResultCoordinate> coordinates;
  std::vector<ResultCoordinate> auxiliaries;

  Range elements() const {
    const Index width = target.spec.shape.empty() ? 1 : columns_of(target.spec.shape);
    return {rows.begin * width, rows.end * width};
  }
  Index bytes() const { return elements().size() * size_of(target.spec.type); }
  std::byte* place_of(Index element) const {
    return memory.data() + (element - elements().begin) * size_of(target.spec.type);
  }
};

class MemorySink final : public Sink {
 public:
  // The results lie on the device of `gpu`, or without one on the host.
  explicit MemorySink(World& world, Backend* gpu = nullptr) : world_(world), gpu_(gpu) {}

  // Where the ranks hold no rows of their own, each gets an even share.
  void declare(std::span<const Target> targets, const std::vector<Index>& shard_bounds) override;
  void write(const Target& target, const Region& region, const std::byte* values) override;
  bool write_from_gpu(const Target& target, const Region& region, const std::byte* values, Backend& backend) override;
  std::byte* place_of(const Target& target, const Region& region, bool on_gpu) override;
  void start_verifying() override;
  void commit(Attributes attributes, const std::function<void()>& drop_checkpoint) override;

  // After commit(). One for each target.
  std::vector<ResultShard> take() { return std::move(shards_); }
  const Attributes& attributes() const { return attributes_; }

 private:
  Range rows_of_rank(const Target& target, int rank) const;
  // The others are written from the host, or combined there, and go up in commit().
  bool lies_on_gpu(const Target& target) const {
    return gpu_ != nullptr && !target.printed && (target.follows_rows() || world_.size() == 1);
  }
  void allocate(ResultShard& shard) const;
  void copy_in(const ResultShard& shard, Range elements, const void* values);
  void set_aside(const Target& target, Range run, const std::byte* values);
  void settle();
  void read_coordinates();
  std::vector<std::byte> host_copy(const ResultShard& shard) const;

  World& world_;
  Backend* gpu_;
  Attributes attributes_;
  std::vector<Index> shard_bounds_;
  std::vector<ResultShard> shards_;
  std::vector<std::vector<std::byte>> first_run_;  // of each shard, while verifying
  std::mutex mutex_;                               // for gpu_ and for_others_
  std::vector<std::string> for_others_;            // runs that this rank wrote of each rank's rows
};

}  // namespace shardrun
