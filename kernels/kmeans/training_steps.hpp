// The training kernels that both back ends share: all but the sort.
#pragma once

#include "kernels/kmeans/lanes.hpp"
#include "kernels/kmeans/training_sums.hpp"

namespace shardrun::kmeans {

template <class Loops>
class TrainingOn : public TrainingKernels {
 public:
  using Lanes = typename Loops::Lanes;

  explicit TrainingOn(Loops loops) : loops_(loops) {}

  void take_centroids(const Codes& rows, const Pick* picks, Index count, const Learner& learner) override {
    loops_.for_each_row(count, [=] SHARDRUN_KERNEL(Index number, Lanes lanes) {
      const Pick pick = picks[number];
      lanes.each(static_cast<int>(rows.coding.width), [&](int i) {
        learner.centroids[pick.to][i] =
            rows.coding.is_precise
                ? rows.row<float>(pick.from)[i]
                : rows.scales[pick.from].step * static_cast<float>(rows.row<std::int8_t>(pick.from)[i]);
      });
    });
  }

  void find_members(const SortedBatch& batch, Index first, Index count, const Learner& learner) override {
    with_code_type(batch.rows.coding, [&]<class Code>(Code) { find_members_as<Code>(batch, first, count, learner); });
  }

  template <class Code>
  void find_members_as(const SortedBatch& batch, Index first, Index count, const Learner& learner) {
    loops_.for_each_row(count, [=] SHARDRUN_KERNEL(Index number, Lanes lanes) {
      const int slot = batch.slots[first + number];
      const Label label = batch.matches[slot].nearest;
      const Code* code = batch.rows.row<Code>(slot);
      const float* centroid = learner.centroids[label];
      const float* axis = learner.axes[label];
      const float step = batch.rows.scales[slot].step;
      const float along = lanes.sum(static_cast<int>(batch.rows.coding.width), [=](int i) {
        return (step * static_cast<float>(code[i]) - centroid[i]) * axis[i];
      });
      // A cluster that has no axis yet gets one from the sum of its rows.
      const float inverse_norm = learner.moments[label].inverse_axis_norm;
      const float offset = inverse_norm > 0 ? along * inverse_norm : 0x1p-20F;
      if (lanes.leads()) batch.members[first + number] = {slot, batch.rows.weights[slot], step, offset};
    });
  }

  void sum_segments(const SortedBatch& batch, Index first, Index count, const Learner& learner) override {
    with_code_type(batch.rows.coding, [&]<class Code>(Code) { sum_segments_as<Code>(batch, first, count, learner); });
  }

  template <class Code>
  void sum_segments_as(const SortedBatch& batch, Index first, Index count, const Learner& learner) {
    loops_.for_each_run(count, learner.centroids.width, [=] SHARDRUN_KERNEL(Index number, Index column, auto run) {
      // A later segment that starts among these rows belongs to the label of the first of them.
      const auto place = static_cast<int>((first + number) * segment_rows);
      if (place >= batch.starts[learner.k]) return;
      const Label label = batch.matches[batch.slots[place]].nearest;
      const int start = batch.starts[label];
      const int end = batch.starts[label + 1];
      const int begin = start + (place - start + segment_rows - 1) / segment_rows * segment_rows;
      if (begin == start || begin >= end) return;
      using Sums = ResidualSums<decltype(run)::value>;
      Sums::template of_segment<Code>(batch, begin, end, column,
                                      Sums::Floats::load(learner.centroids[label] + column, true))
          .store(batch, begin, column);
    });
  }

  void learn(const SortedBatch& batch, Labels labels, float memory, const Learner& learner) override {
    with_code_type(batch.rows.coding, [&]<class Code>(Code) { move_centroids<Code>(batch, labels, memory, learner); });
    add_moments(batch, labels, memory, learner);
  }

  template <class Code>
  void move_centroids(const SortedBatch& batch, Labels labels, float memory, const Learner& learner) {
    loops_.for_each_run(labels.count, learner.centroids.width,
                        [=] SHARDRUN_KERNEL(Index number, Index column, auto run) {
                          constexpr int length = decltype(run)::value;
                          using Sums = ResidualSums<length>;
                          const Index label = labels.first + number;
                          const int start = batch.starts[label];
                          const int end = batch.starts[label + 1];
                          if (start == end) return;
                          auto centroid = Sums::Floats::load(learner.centroids[label] + column, true);
                          auto axis = Sums::Floats::load(learner.axes[label] + column, true);
                          auto sums = Sums::template of_segment<Code>(batch, start, end, column, centroid);
                          SHARDRUN_UNROLL_BY_8
                          for (int begin = start + segment_rows; begin < end; begin += segment_rows)
                            sums.add_stored(batch, begin, column);
                          const float share = 1 / (memory * learner.moments[label].mass + sums.weight);
                          for (int i = 0; i < length; ++i) {
                            centroid[i] += share * sums.pull[i];
                            axis[i] += share * (sums.turn[i] - sums.weight * axis[i]);
                          }
                          centroid.store(learner.centroids[label] + column);
                          axis.store(learner.axes[label] + column);
                        });
  }

  void add_moments(const SortedBatch& batch, Labels labels, float memory, const Learner& learner) {
    const float rounding = batch.rows.coding.is_precise ? 0 : static_cast<float>(batch.rows.coding.columns) / 12;
    loops_.for_each_row(labels.count, [=] SHARDRUN_KERNEL(Index number, Lanes lanes) {
      const Index label = labels.first + number;
      const Member* members = batch.members + batch.starts[label];
      const int count = batch.starts[label + 1] - batch.starts[label];
      ClusterMoments moments = learner.moments[label];
      const Match* matches = batch.matches;
      if (count > 0) moments.heir = matches[members[0].slot].second;
      const MomentSums sums = lanes.sum(count, [=, heir = moments.heir](int i) {
        const Member member = members[i];
        const Match match = matches[member.slot];
        const float square = member.offset * member.offset;
        MomentSums terms{{1, match.margin, i > 0 && match.second == heir ? 1.0F : 0.0F, std::abs(member.offset), square,
                          square * member.offset, match.distance, rounding * member.step * member.step}};
        for (float& term : terms.values) term *= member.weight;
        return terms;
      });
      int next = 0;
      for (float* sum : {&moments.mass, &moments.removal_cost, &moments.heir_mass, &moments.offset_sizes,
                         &moments.offset_squares, &moments.offset_cubes, &moments.cost, &moments.rounding_cost})
        *sum = memory * *sum + sums.values[next++];
      if (count > 0) {
        // An axis is as long as a variance, so its square needs scaling to fit float32.
        const float* axis = learner.axes[label];
        const float squares = lanes.sum(static_cast<int>(learner.axes.width),
                                        [=](int i) { return (axis[i] * 0x1p-8F) * (axis[i] * 0x1p-8F); });
        moments.inverse_axis_norm = squares > 0 ? 0x1p-8F / std::sqrt(squares) : 0;
      }
      lanes.sync();
      if (lanes.leads()) learner.moments[label] = moments;
    });
  }

  void project_on_sphere(const Learner& learner, Labels labels, const Space& space) override {
    loops_.for_each_row(labels.count, [=] SHARDRUN_KERNEL(Index number, Lanes lanes) {
      float* centroid = learner.centroids[labels.first + number];
      const int columns = static_cast<int>(space.columns);
      const Frame frame = space.frame;
      const auto placed = [=](int i) { return frame.undo(centroid[i], i); };
      const double squares = lanes.sum(columns, [=](int i) { return placed(i) * placed(i); });
      if (squares == 0) return;
      const double factor = space.metric.scale / std::sqrt(squares);
      lanes.each(columns, [=](int i) { centroid[i] = static_cast<float>(frame.apply(placed(i) * factor, i)); });
    });
  }

  void split(const Split* splits, Index count, const Learner& learner) override {
    loops_.for_each_row(count, [=] SHARDRUN_KERNEL(Index number, Lanes lanes) {
      Split split = splits[number];
      const float inverse_norm = learner.moments[split.donor].inverse_axis_norm;
      lanes.each(static_cast<int>(learner.centroids.width), [&](int i) {
        const float axis = learner.axes[split.donor][i];
        const float start = learner.centroids[split.donor][i];
        learner.centroids[split.donor][i] = start + split.donor_offset * (axis * inverse_norm);
        learner.centroids[split.freed][i] = start + split.freed_offset * (axis * inverse_norm);
        learner.axes[split.freed][i] = axis;
      });
      lanes.sync();
      if (!lanes.leads()) return;
      split.donor_moments.inverse_axis_norm = split.freed_moments.inverse_axis_norm = inverse_norm;
      learner.moments[split.donor] = split.donor_moments;
      learner.moments[split.freed] = split.freed_moments;
    });
  }

  void unframe(const Learner& learner, Labels labels, const Space& space, double* to) override {
    loops_.for_each_row(labels.count, [=] SHARDRUN_KERNEL(Index number, Lanes lanes) {
      const Index label = labels.first + number;
      lanes.each(static_cast<int>(space.columns), [&](int i) {
        to[label * space.columns + i] = space.metric.undo(space.frame.undo(learner.centroids[label][i], i), i);
      });
    });
  }

 private:
  Loops loops_;
};

}  // namespace shardrun::kmeans
