// A rank's rows and their labels, for work that passes over them many times. As many as fit stay on the device.
// The others stream from the input, with their labels in a scratch file.
#pragma once

#include "run/team.hpp"

namespace shardrun {

class LabelledRows {
 public:
  // `rows` is the batch's place in the input.
  using Visit = std::function<void(Worker&, const Batch&, Range rows)>;

  // What a visit may take for each row of its batch, besides the row and its label.
  static constexpr Index scratch_per_row = 64;

  // Keeps rows in up to `room` bytes. Reads them all once, with no label, and shows them to `first_visit`.
  LabelledRows(Team& team, const Input& input, Index room, const std::filesystem::path& scratch_folder,
               const Visit& first_visit);

  Range range() const { return mine_; }
  Index resident_bytes() const { return resident_rows_ * bytes_per_resident_row(); }

  // Visits every tile, and leaves the labels as they are.
  void read(const Visit& visit) { pass(Labels::read, visit); }
  // Visits every row, in batches as large as suits the device, and keeps the labels that the visit sets.
  void relabel(const Visit& visit) { pass(Labels::update, visit); }

  // One of this rank's rows.
  void copy_row(Index row, double* to);

 private:
  enum class Labels : std::uint8_t { create, read, update };

  Index bytes_per_resident_row() const;
  Batch resident(Range rows) const;
  void pass(Labels labels, const Visit& visit);
  void visit_streamed(Worker& worker, Range rows, Labels labels, const Visit& visit);

  Team& team_;
  const Input& input_;
  Type type_;
  Range mine_;
  Index tile_rows_;
  Index resident_rows_;
  Buffer rows_;
  Buffer labels_;
  File streamed_labels_;
};

}  // namespace shardrun
