// An array that can be read in pieces, wherever its values lie: in files, in memory, or in another Source.
#pragma once

#include "array/delivery.hpp"
#include "array/fingerprint.hpp"
#include "array/gpu_array.hpp"
#include "array/read_notes.hpp"
#include "array/schema.hpp"

namespace shardrun {

// What reads cheaply. The hints shape tiles, and never change a result.
struct ReadHints {
  bool is_column_major = false;  // the neighbours in storage are those down a column
  bool is_one_array = true;      // all of one data set, and not a slice, several files or virtual sources
  bool is_in_memory = false;     // so there is nothing to gain from reading ahead
  bool lies_on_gpu = false;      // so its tiles need no reading, and can be large
  Index chunk_rows = 0;          // the most rows that one chunk holds, or zero if there are no chunks
  Index chunk_span = 0;          // the most columns from a chunk's first to its last
  Index decoded_per_value = 1;   // about how many values are decoded for each that is used
  Index interleaved = 0;         // the most virtual sources that take turns within a run of the values
  Shape chunk_shape;             // the largest along each axis of the source; empty if contiguous or unknown
};

// Values that a kernel can take as they lie. `data` is null if there are none.
struct InPlace {
  const std::byte* data = nullptr;
  bool is_on_gpu = false;
  // The same, even where a NaN would have to be marked or refused. They serve only if none is NaN.
  const std::byte* data_unless_nan = nullptr;
};

class Source;

// A coordinate over some axes of a source, such as lat(y, x); see auxiliary.hpp.
struct Auxiliary {
  std::string name;
  std::vector<std::size_t> axes;  // the source's, for each of its own
  std::shared_ptr<const Source> values;
  Coordinate meaning;  // its units and attributes
};

// It is read as a matrix: the first axis gives the rows, and the others give the columns in row-major order.
class Source {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  const std::string& name() const { return name_; }
  // Equal for sources that give the same values during this run.
  const std::string& key() const { return key_; }
  const Schema& schema() const { return schema_; }
  const ReadHints& hints() const { return hints_; }

  // Puts some columns of some rows in their places. The runs are in rising order of their first columns, and may
  // overlap. Threads may read at once.
  virtual void read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const = 0;
  // A row-major range of the values, if they lie end to end in memory and need no unpacking.
  virtual InPlace in_place(Range /*elements*/) const { return {}; }
  // How a kernel can read the values, if they lie on a GPU.
  virtual std::optional<GpuArray> on_gpu() const { return {}; }
  // For a message: "FILE:/path at row 3", counted in that file.
  virtual std::string describe(Index row, Index column) const = 0;
  // What the summary should say of a read of these rows.
  virtual ReadNotes notes(Range rows) const = 0;

  // It may open files, and involves no other rank.
  virtual std::vector<Auxiliary> auxiliaries() const { return {}; }

  // The data sets in files that the values come from; see also provenance.hpp.
  virtual void for_each_part(const std::function<void(const Part&)>& /*visit*/) const {}
  // The slice that is taken of those once they are joined, such as "[:,1]", or nothing.
  virtual std::string subscript() const { return {}; }
  virtual void add_to(Fingerprint& fingerprint) const = 0;

  // If each rank can read only its own rows: the first row of each rank, and the end. Otherwise it is empty.
  virtual std::vector<Index> shard_bounds() const { return {}; }
  // Lets each rank also read this many rows after its own. A collective call.
  virtual void borrow_rows(Index /*count*/) const {}

 protected:
  explicit Source(std::string name) : name_(std::move(name)) {}

  // The constructor of each kind of source fills these in.
  std::string name_;
  std::string key_;
  Schema schema_;
  ReadHints hints_;
};

using Sources = std::vector<std::shared_ptr<const Source>>;

}  // namespace shardrun
