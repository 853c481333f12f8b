// Makes a source of an expression: it finds the names, broadcasts the operands and compiles what is to be done to them.
#pragma once

#include "array/expression/computed.hpp"
#include "ops/common/expression/scope.hpp"

namespace shardrun::expression {

// Its calls are collective, since they may open files.
class Binder {
 public:
  // Without `looks_up`, the result of a --by is an array like any other.
  explicit Binder(Scope& scope, bool looks_up = true) : scope_(scope), looks_up_(looks_up) {}

  // Each of these makes the whole expression anew.
  void take(const Script& script);
  void take(const Named& array, const std::string& option);
  void take_input_or_expression(const Script& script);
  // Leaves out the values of the expression so far where a condition is not true.
  void mask(const Script& condition);

  const Frame& frame() const { return facts_.back().frame; }
  bool is_constant() const { return facts_.back().is_constant; }

  // The values in `frame`, to whose axes `map` takes the expression's. They are repeated along any others.
  std::shared_ptr<const Source> source_in(const Frame& frame, const AxisMap& map, NanPolicy nan);
  // The same, and held in memory if it is small beside `values`, the count of the data.
  std::shared_ptr<const Source> small_source_in(const Frame& frame, const AxisMap& map, NanPolicy nan, Index values);

 private:
  // Of values that are computed from dates.
  struct Timing {
    Coordinate scale;  // what they count in; it has no units if their files clash in that
    double dates = 0;  // how often they hold the epoch: 1 for a date, 2 for the sum of two and 0 for their difference
  };

  // What is known of a node before it is compiled.
  struct Facts {
    Frame frame;
    std::vector<AxisMap> maps;     // for the axes of each argument of a call or a comparison
    AxisPicks picks;               // of a subscript
    const Named* array = nullptr;  // if the node is read, and not computed from its arguments
    std::optional<Domain> domain;  // of that array, if more is known than its type says
    std::optional<Type> type;      // if the values are an array's own, and so keep their type
    std::string units;
    std::optional<Timing> timing;
    bool is_constant = false;
    bool is_sharded = false;
  };

  struct Compiled {
    std::shared_ptr<const Computed> source;
    Domain domain;
    bool is_constant = false;
  };

  using View = std::vector<Pick>;  // for each axis of a node

  void analyse();
  static Facts facts_of(const Named& array);
  Facts analyse_name(std::size_t number);
  Facts analyse_subscript(const Node& node) const;
  Facts analyse_call(const Node& node);
  std::string units_of_call(const Node& node) const;
  bool is_sliced(std::size_t number) const;

  // Converts the arguments of a call or a comparison to count alike, and returns what its result counts in.
  std::optional<Timing> align_times(const Node& node);
  Coordinate align_dates(const Node& node, const std::vector<std::size_t>& dates);
  void align_durations(const Node& node, const std::vector<std::size_t>& durations, const std::string& unit,
                       bool meet_dates);
  void convert_argument(const Node& node, std::size_t number, Coordinate from, const Coordinate& to);
  std::optional<Timing> scaled_timing(const Node& node) const;

  std::string key_of(std::size_t number, std::size_t axis_number) const;
  void look_up(std::size_t number);

  View view_in(std::size_t number, const AxisMap& map, const Frame& whole, const View& of_whole) const;
  std::vector<std::optional<View>> spread_view(std::size_t root, View view, Index values);
  void hold_if_small(std::size_t number, Index values);
  Compiled compile(std::size_t root, const Frame& frame, View view, NanPolicy nan, bool needs_mark = false);
  // With one of its axes first, and a mark for missing values.
  Compiled compile_table(std::size_t number, std::size_t first_axis);
  Compiled compile_alone(std::size_t number);
  Term term_of(std::size_t number, const std::vector<Term>& earlier, Terms& terms) const;
  std::string title_of(std::size_t root) const;

  Scope& scope_;
  bool looks_up_;
  Tree tree_;
  std::vector<Facts> facts_;  // one for each node
  std::string title_;
};

}  // namespace shardrun::expression
