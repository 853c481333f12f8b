// What the names in a step's expressions stand for. An array is opened when an expression first names it.
#pragma once

#include "array/calendar.hpp"
#include "array/expression/frame.hpp"
#include "array/expression/neighbours.hpp"
#include "array/expression/syntax.hpp"
#include "ops/common/context.hpp"

namespace shardrun::expression {

struct Named {
  std::shared_ptr<const Input> input;  // all of one source
  Frame frame;
  bool is_boolean = false;
  std::string calendar;             // if it holds times
  bool has_clashing_dates = false;  // its files count time in ways that cannot be converted, so it has no units
  // Of a coordinate: its values, with more precision than a source can give, and the type that they were rounded to.
  std::function<std::vector<long double>(Range indices)> numbers;
  std::optional<Type> stored_type;

  const std::shared_ptr<const Source>& source() const { return input->sources().front(); }
};

// Its calls are collective.
class Scope {
 public:
  // The step's INPUTs are open.
  Scope(Context& context, const Sources& inputs);

  Context& context() const { return context_; }
  Broadcaster& broadcaster() { return broadcaster_; }
  const Named& input(std::size_t number) const { return inputs_.at(number); }

  // In this order: a name of --let, an INPUT's own name, a coordinate, a data set beside the first INPUT, and the names
  // x, x1, x2 and so on of the INPUTs. Null if it is none. `subscript` is the expression's slice of it, if any.
  const Named* find(const Node& name, const std::string& subscript);
  bool has_beside(const std::string& path) const { return neighbours_ && neighbours_->has(path); }
  // For a message.
  std::vector<std::string> names() const;
  // The same for a name with a field, such as time.month.
  const Named& field_of(const Named& times, const Node& name);
  // The values of a source in other units, or from another epoch. Null if they cannot be converted.
  const Named* converted(const std::shared_ptr<const Source>& source, const Frame& frame, const Coordinate& from,
                         Coordinate to);
  // An INPUT's text, or the name of a caller's array.
  const Named& open(const std::string& text, const std::string& option);
  const Named& keep(std::shared_ptr<const Source> source, Frame frame);

  // Which axes of the result of --expr it has sliced. Weights and keys line up with those by position.
  void note_slices(const Frame& result);
  bool is_sliced(std::size_t axis, bool is_transposed) const;

  // Whether this much more may be held in memory for the whole run. If so, it is taken.
  bool take_room(Index bytes);

 private:
  Named describe(const std::shared_ptr<const Source>& source, const std::string& text, const std::string& family) const;
  const Named* find_input(const Node& name) const;
  const Named* find_coordinate(const std::string& name);
  const Named* find_beside(const Node& name, const std::string& subscript);
  const Named& field_in_each_file(const Named& times, TimeField field, Frame frame);
  // `origin` is the source from which the numbers are computed, if there is one.
  const Named& keep_numbers(const std::string& name, Frame frame, Type type, std::string units,
                            std::function<std::vector<long double>(Range)> numbers, const Source* origin);

  Context& context_;
  std::deque<Named> inputs_;
  std::vector<std::vector<std::string>> input_names_;
  Broadcaster broadcaster_;
  std::optional<Neighbours> neighbours_;  // nothing if the first INPUT is a caller's array
  std::deque<Named> kept_;
  std::map<std::string, const Named*> found_;
  std::vector<bool> sliced_axes_;
  Index room_;
};

}  // namespace shardrun::expression
