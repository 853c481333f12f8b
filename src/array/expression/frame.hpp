// Broadcasting: which axis of one array goes with which axis of another.
#pragma once

#include <set>

#include "array/joins.hpp"
#include "array/subscript.hpp"

namespace shardrun::expression {

struct FrameAxis : LinedUpAxis {
  std::string identity;             // equal for axes whose coordinate is the same array; empty if that is not known
  bool is_sliced = false;           // by the expression, so its coordinate is not compared
  bool is_new = false;              // made by None in a slice
  bool is_of_keys = false;          // of a looked-up result alone, which follows the data as it is before any slice
  std::set<const Input*> arrays{};  // those that have all of this axis, whose auxiliary coordinates are compared
};

// The axes of an array.
struct Frame {
  std::string owner;  // for messages
  std::vector<FrameAxis> axes;

  // Arrays of one `family` have the same coordinate for the same dimension name. The array must stay in place.
  static Frame of(const Input& array, const Schema& schema, const std::string& family = "");

  Shape shape() const;
  std::optional<std::size_t> find(const std::string& name) const;
  // "tas (time 12, lat 73)"
  std::string text() const;
  Frame sliced(const AxisPicks& picks, const std::string& subscript) const;
  // The shape, and the functions that give names, coordinates and labels.
  Schema schema() const;
};

// For each axis of a part, that of the whole. It has none if its length is one and the whole has no place for it.
using AxisMap = std::vector<std::optional<std::size_t>>;

// Arrays that cannot be lined up. The caller says where in the expression they meet.
struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Broadcaster {
 public:
  // `home` has the axes of the first INPUT. With `as_is`, coordinates are not compared, and names may differ.
  Broadcaster(Frame home, bool as_is) : home_(std::move(home)), as_is_(as_is) {}

  const Frame& home() const { return home_; }

  // The frame that all the parts broadcast to, and where the axes of each go.
  std::pair<Frame, std::vector<AxisMap>> join(const std::vector<const Frame*>& parts);
  // Where the axes of `part` go in a frame that must not grow.
  AxisMap fit(const Frame& part, const Frame& whole);
  // Puts the axes in the order of the first INPUT's, if it has them all. Returns where each went.
  AxisMap order_as_home(Frame& frame) const;

 private:
  // Lines `part` up with `whole`, which gains any axes, lengths and names that it lacks.
  AxisMap absorb(Frame& whole, const Frame& part);
  std::optional<AxisMap> map_by_name(Frame& whole, const Frame& part) const;
  AxisMap map_by_position(const Frame& whole, const Frame& part) const;
  void merge(FrameAxis& axis, const FrameAxis& other);
  void compare_auxiliaries(const Frame& whole, const Frame& part, const AxisMap& map);

  Frame home_;
  bool as_is_;
  std::set<std::pair<std::string, std::string>> compared_;                                   // by their identities
  std::set<std::tuple<const Input*, const Input*, std::set<std::string>>> compared_arrays_;  // along those dimensions
};

}  // namespace shardrun::expression
