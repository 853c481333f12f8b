// A caller's array as a Source. With several ranks, each rank's array is its shard of the rows.
#pragma once

#include "array/source.hpp"
#include "formats/memory/memory_array.hpp"

namespace shardrun {

struct CallerCoordinate {
  std::shared_ptr<const void> data;  // on the host, with a value for each index of its axis; or null
  Coordinate described;              // without the values
  std::vector<std::string> labels;   // one for each index, or none
};

struct CallerAuxiliary {
  std::string name;
  std::vector<std::size_t> axes;  // the array's, for each of its own
  CallerCoordinate positions;
  std::vector<long double> missing;
};

struct CallerArray {
  MemoryArray values;
  std::optional<MemoryArray> mask;           // of the same shape: one byte a value, which is not zero if it is missing
  std::vector<std::string> dimension_names;  // one for each axis, or none
  std::string units;
  std::vector<CallerCoordinate> coordinates;  // one for each axis, or none
  std::string name;                           // by which an expression knows it, if any
  bool nan_is_missing = false;
  bool is_boolean = false;
  std::vector<CallerAuxiliary> auxiliaries;
  // Only an array that is itself a coordinate has these two.
  std::string calendar;
  std::vector<long double> missing;

  // One of its auxiliary coordinates as an array, which shares the memory. Throws if that does not fit this array.
  CallerArray array_of(const CallerAuxiliary& auxiliary) const;
};

// What a step calls the array of an input's auxiliary coordinate.
inline std::string text_of_auxiliary(const std::string& name) { return "<coordinate " + name + '>'; }

class MemorySource final : public Source {
 public:
  // A collective call of `ranks`, whose arrays are joined by rows. The shards may differ in length, or be empty.
  MemorySource(std::string name, const CallerArray& array, const ReadOptions& options, OpenerPool ranks = {});

  void read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const override;
  InPlace in_place(Range elements) const override;
  std::optional<GpuArray> on_gpu() const override;
  std::string describe(Index row, Index column) const override;
  ReadNotes notes(Range rows) const override;
  std::vector<Auxiliary> auxiliaries() const override { return auxiliaries_; }
  void add_to(Fingerprint& fingerprint) const override;
  std::vector<Index> shard_bounds() const override { return ranks_.ranks > 1 ? bounds_ : std::vector<Index>{}; }
  void borrow_rows(Index count) const override;

 private:
  Range own_rows() const { return {bounds_[ranks_.rank], bounds_[ranks_.rank + 1]}; }
  const Packing& packing() const { return schema_.packings.front(); }
  std::string describe_element(Index element) const;
  // Tells the other ranks of this rank's shard, and returns the array that all the shards make, without its values.
  CallerArray join_shards(const CallerArray& own, bool as_is);
  void keep_auxiliaries(const CallerArray& whole);
  // The region counts from the first row of this rank.
  void read_own(const Region& region, void* to) const;

  OpenerPool ranks_;
  MemoryReader values_;
  std::optional<MemoryReader> mask_;
  bool is_masked_ = false;  // on any rank
  bool nan_is_missing_ = false;
  bool has_host_booleans_ = false;
  std::vector<long double> absent_;
  std::vector<Auxiliary> auxiliaries_;
  std::vector<Index> bounds_{0};
  mutable std::string borrowed_;  // the rows after this rank's own, unpacked
};

}  // namespace shardrun
