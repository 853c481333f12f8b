// Passes over a rank's rows, with a label for each and perhaps its distance.
#pragma once

#include "engine/kept_rows.hpp"

namespace shardrun {

// What is kept beside each row, and what a visit takes.
struct RowNeeds {
  Index sketch_row_bytes = 0;  // for Lloyd's iterations
  bool keeps_distances = false;
  bool iterates = false;        // then rows are kept widened, if all fit so
  Index scratch_row_bytes = 0;  // of a visit, beside the row and its sketch
};

struct Room {
  Index device_bytes = 0;
  Index host_bytes = 0;
  Index batch_bytes = 0;  // for the buffers of a GPU's large batches
};

class LabelledRows {
 public:
  using Visit = KeptRows::Visit;
  using SlotVisit = std::function<void(Worker&, const Batch&, Index batch, Range slots)>;

  // Reads all the rows once, and shows them to `first_visit` in tiles, widened but not conditioned.
  LabelledRows(Executor& executor, const RowSource& source, const RowNeeds& needs, Room room,
               const std::filesystem::path& scratch_folder, const Visit& first_visit);

  const RowSource& source() const { return source_; }
  Index device_bytes() const { return bytes_to_keep(type_, rows_.tiers().on_device.size()); }
  bool is_on_device(Range rows) const { return rows.overlap(rows_.tiers().on_device).size() == rows.size(); }

  // These come first, in this order. Only Lloyd's iterations need the second.
  void set_conditioning(Conditioning conditioning) { rows_.set_conditioning(conditioning); }
  void sketch(const Space& space);

  // Visits every row, in batches as large as suits the device.
  void read(const Visit& visit) { pass({}, visit); }
  // The same in batches small enough to download a value for each row.
  void read_tiles(const Visit& visit) { pass({.is_large = false}, visit); }
  // These two leave out the rows' values, which spares reading them.
  void read_labels(const Visit& visit) { pass({.needs_values = false}, visit); }
  void read_label_tiles(const Visit& visit) { pass({.is_large = false, .needs_values = false}, visit); }
  // As read(), and keeps the labels and distances that the visit sets. With `fresh`, all start as no_label.
  void relabel(bool fresh, Halves halves, const Visit& visit) {
    pass({.labels = fresh ? Labels::replace : Labels::update, .halves = halves}, visit);
  }
  // Visits this rank's slots of some mini-batches. The rows may be 16-bit floats on a GPU.
  void read_slots(const Batching& batching, Range batches, const SlotVisit& visit);

  // A tile of any rank's rows, without labels. It may be 16-bit floats on a GPU.
  Batch unlabelled(Worker& worker, Range rows) { return rows_.fetch(worker, rows, Halves::take); }
  // The labels and distances of a tile that is on the device.
  Batch labels_of(Worker& worker, Range rows) { return open(worker, rows, {.needs_values = false}); }
  // What a Pass over single rows must ask for such tiles.
  Demands demands() const { return {source_.row_bytes(type_), ceil_div(buffer_bytes(), 2)}; }

  // Copies some of this rank's rows, in rising order, to a matrix on the device.
  void gather(Worker& worker, std::span<const Pick> picks, double* to);

 private:
  enum class Labels : std::uint8_t { read, update, replace };

  struct Access {
    Labels labels = Labels::read;
    bool is_large = true;
    bool needs_values = true;
    Halves halves = Halves::widen;
  };

  Index note_bytes() const { return Index{sizeof(Label)} + (needs_.keeps_distances ? 8 : 0); }
  Index bytes_to_keep(Type type, Index rows) const;
  Index buffer_bytes() const;
  Tiers place_rows(Room room);
  Index kept_step(Access access) const;
  void load_all(const Visit& visit);
  void pass(Access access, const Visit& visit);
  Batch open(Worker& worker, Range rows, Access access);

  Executor& executor_;
  RowSource source_;
  RowNeeds needs_;
  Index batch_bytes_;
  Type type_;  // in which rows are kept
  Tiers note_tiers_;
  KeptRows rows_;
  Index tile_rows_;
  Space space_;
  RowValues labels_;
  RowValues distances_;
  Buffer sketch_;  // of the rows on the device
};

}  // namespace shardrun
