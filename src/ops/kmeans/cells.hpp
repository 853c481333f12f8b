// Coded centroids in cells of near neighbours, so that a row need meet only those of its nearest cells.
// It is an inverted-file index, and every rank builds the same.
#pragma once

#include "engine/kept_rows.hpp"
#include "kernels/kmeans/search.hpp"

namespace shardrun::kmeans {

class Cells {
 public:
  // All that a checkpoint needs.
  struct Layout {
    std::vector<Label> members;  // cell_places for each cell, of which the last may be no_label
    std::vector<float> means;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(members, means);
    }
  };

  // Without an index, the centroids fill the cells in order, and a row meets them all.
  Cells(Executor& executor, Index k, Coding coding, FramedCentroids centroids, bool is_indexed);

  static Index bytes(Index k, Coding coding, bool is_indexed);

  // Finds cells for centroids that have none yet.
  void build(Random random);
  // Lets the cells follow centroids that have moved, by one of Lloyd's iterations.
  void regroup();
  // Renews the codes of centroids that have moved, in the cells where they are.
  void encode();

  Layout layout() const;
  void restore(Layout layout);

  // Threads may search at once, each with about `room` bytes of scratch memory.
  void search(Worker& worker, const Codes& rows, int probes, Index room, Match* matches) const;

 private:
  Index cell_count() const { return std::ssize(members_) / cell_places; }
  // Of search(), for each row that it takes at once.
  Index scratch_row_bytes() const;
  Codes centroid_codes() const;
  Codes mean_codes() const { return Codes::at(mean_codes_.data(), coding_, mean_places_); }
  FramedCentroids means() const { return {means_.data<float>(), coding_.width}; }
  void set_members(std::vector<Label> members);
  void average();
  void encode_means(const std::vector<Label>& cells);
  void assign_to_means();

  Executor& executor_;
  Index k_;
  Coding coding_;
  FramedCentroids centroids_;
  bool is_indexed_;
  std::vector<Label> members_;
  Index mean_places_ = 0;
  Buffer device_members_;
  Buffer centroid_codes_;
  Buffer means_;
  Buffer mean_numbers_;  // the places of the means, as encode_centroids() and match() take them
  Buffer mean_codes_;
  Buffer homes_;  // the nearest mean of each place
};

}  // namespace shardrun::kmeans
