#include "ops/common/expression/scope.hpp"

#include "array/expression/derived.hpp"
#include "array/expression/time_fields.hpp"
#include "array/slice.hpp"
#include "array/stack.hpp"
#include "formats/plain/variable.hpp"
#include "ops/common/expression/options.hpp"
#include "ops/common/suggest.hpp"

namespace shardrun::expression {
namespace {

// Longer coordinates are read again for each tile.
constexpr Index most_kept_numbers = 1 << 18;

// A file of one array, such as a .npy file, gives it the file's name.
std::string own_name(const Part& part) {
  const bool is_unnamed =
      part.path == plain::unnamed_path && !part.file.ends_with(".h5") && !part.file.ends_with(".nc");
  return is_unnamed ? std::filesystem::path(part.file).stem().string() : last_part_of(part.path);
}

}  // namespace

Scope::Scope(Context& context, const Sources& inputs)
    : context_(context), broadcaster_({}, false), room_(context.cache()->limit() / 4) {
  const Step& step = context.step;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& text = step.inputs[i];
    if (const auto array = step.arrays.find(text); array != step.arrays.end()) {
      inputs_.push_back(describe(inputs[i], text, ""));
      input_names_.push_back({array->second.name});
      continue;
    }
    const Neighbours around(text, *inputs[i], *context.cache(), context.awaited());
    inputs_.push_back(describe(inputs[i], text, around.family()));
    input_names_.push_back({last_part_of(around.first().path), own_name(around.first())});
    if (i == 0) neighbours_.emplace(around);
  }
  broadcaster_ = Broadcaster(inputs_.front().frame, step.joins_as_is);
}

Named Scope::describe(const std::shared_ptr<const Source>& source, const std::string& text,
                      const std::string& family) const {
  Named named{.input = context_.whole_of(source)};
  named.frame = Frame::of(*named.input, source->schema(), family);
  const auto array = context_.step.arrays.find(text);
  named.is_boolean = array == context_.step.arrays.end() || array->second.is_boolean;
  if (array != context_.step.arrays.end()) named.calendar = array->second.calendar;
  JoinedDates dates;
  source->for_each_part([&](const Part& part) {
    if (part.is_skipped) return;
    if (part.rows() > 0) dates.add(part);
    named.is_boolean &= part.stored.conventions.is_boolean;
    if (named.calendar.empty()) named.calendar = part.stored.conventions.calendar;
  });
  if (!dates.scale().units.empty()) named.calendar = dates.scale().calendar;
  named.has_clashing_dates = dates.clash();
  return named;
}

const Named& Scope::keep(std::shared_ptr<const Source> source, Frame frame) {
  return kept_.emplace_back(Named{.input = context_.whole_of(std::move(source)), .frame = std::move(frame)});
}

void Scope::note_slices(const Frame& result) {
  sliced_axes_.clear();
  for (const FrameAxis& axis : result.axes) sliced_axes_.push_back(axis.is_sliced);
}

bool Scope::is_sliced(std::size_t axis, bool is_transposed) const {
  const std::size_t own = is_transposed ? 1 - axis : axis;
  return own < sliced_axes_.size() && sliced_axes_[own];
}

bool Scope::take_room(Index bytes) {
  if (bytes > room_) return false;
  room_ -= bytes;
  return true;
}

const Named& Scope::open(const std::string& text, const std::string& option) {
  return kept_.emplace_back(describe(context_.open_operand_source(text, option, inputs_.front().frame), text, ""));
}

const Named* Scope::find_input(const Node& name) const {
  const auto has_name = [&](const auto& names) { return std::ranges::count(names, name.text) > 0; };
  const auto found = std::ranges::find_if(input_names_, has_name);
  if (found == input_names_.end()) return nullptr;
  if (std::ranges::count_if(input_names_, has_name) > 1)
    throw name.place.mistake(fmt::format("several INPUTs are called {}; they are also x1, x2 and so on", name.text));
  return &inputs_[found - input_names_.begin()];
}

const Named& Scope::keep_numbers(const std::string& name, Frame frame, Type type, std::string units,
                                 std::function<std::vector<long double>(Range)> numbers, const Source* origin) {
  const Source* sharded = origin == nullptr || origin->shard_bounds().empty() ? nullptr : origin;
  const Range all{0, count_of(frame.shape())};
  bool may_be_missing = true;
  std::string identity =
      fmt::format("{}\n{}\n{}\n{}", name, frame.axes.empty() ? frame.owner : frame.axes.front().identity, units,
                  origin == nullptr ? "" : origin->key());
  if (sharded == nullptr && all.size() <= most_kept_numbers) {
    const auto kept = std::make_shared<const std::vector<long double>>(numbers(all));
    may_be_missing = std::ranges::any_of(*kept, [](long double number) { return std::isnan(number); });
    numbers = [kept](Range some) { return std::vector(kept->begin() + some.begin, kept->begin() + some.end); };
    const std::vector<double> rounded(kept->begin(), kept->end());
    identity = digest_of(std::string(reinterpret_cast<const char*>(rounded.data()), rounded.size() * sizeof(double)));
    // A Zarr store keeps its coordinates in files of their own.
    context_.add_to_fingerprint(identity);
  }
  Schema schema = frame.schema();
  schema.packings = {Packing(widest(type), {}, false, may_be_missing)};
  schema.units = std::move(units);
  keep(std::make_shared<Numbered>(name, std::move(schema), identity, numbers, sharded), std::move(frame));
  kept_.back().numbers = std::move(numbers);
  return kept_.back();
}

const Named* Scope::find_coordinate(const std::string& name) {
  for (const Named& input : inputs_) {
    const auto number = input.frame.find(name);
    if (!number) continue;
    const FrameAxis& axis = input.frame.axes[*number];
    const auto start = axis.coordinate({0, std::min<Index>(axis.length, 1)});
    if (!start) continue;
    const Type type = start->type;
    const auto read = [axis, type](Range indices) {
      auto found = axis.coordinate(indices);
      if (!found || (is_float(found->type) && !is_float(type)))
        throw bad_input("some files of {} lack the coordinate {}, or differ in its units or type", axis.owner,
                        axis.name);
      return std::move(found->values);
    };
    keep_numbers(name, {.owner = name, .axes = {axis}}, type, start->units, read, nullptr);
    kept_.back().calendar = start->calendar;
    kept_.back().stored_type = type;
    return &kept_.back();
  }
  return nullptr;
}

const Named* Scope::find_beside(const Node& name, const std::string& subscript) {
  const auto found = neighbours_ ? neighbours_->find(name.text, subscript, context_.step.joins_as_is) : std::nullopt;
  if (!found) return nullptr;
  const std::string& option = name.place.script->option;
  const Named*& known = found_[fmt::format("{} {}", Context::reads_data(option), found->text)];
  if (known != nullptr) return known;
  if (found->is_repeated && !context_.step.joins_as_is) {
    neighbours_->require_same_in_all_files(
        *found, {.raw = context_.step.raw, .skips_absent = context_.step.skip_absent}, context_.openers());
  }
  const auto source = context_.open_operand_source(found->text, option, inputs_.front().frame);
  known = &kept_.emplace_back(describe(source, found->text, found->family));
  return known;
}

const Named* Scope::find(const Node& name, const std::string& subscript) {
  const Named*& known = found_[name.text];
  const Step::Bindings& bindings = context_.step.bindings;
  if (known == nullptr && bindings.contains(name.text)) known = &open(bindings.at(name.text), "let");
  if (known == nullptr) known = find_input(name);
  if (known == nullptr) known = find_coordinate(name.text);
  if (const auto text = text_of_auxiliary(name.text); known == nullptr && context_.step.arrays.contains(text))
    known = &open(text, "let");
  if (known != nullptr) return known;
  if (const Named* beside = find_beside(name, subscript)) return beside;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (name.text == fmt::format("x{}", i + 1) || name.text == "x") return &inputs_[i];
  }
  return nullptr;
}

std::vector<std::string> Scope::names() const {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  std::ranges::for_each(std::views::keys(context_.step.bindings), add);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    add(input_names_[i].back());
    for (const FrameAxis& axis : inputs_[i].frame.axes) {
      if (axis.length > 0 && axis.coordinate({0, 1})) add(axis.name);
    }
  }
  if (neighbours_) std::ranges::for_each(neighbours_->names(), add);
  for (std::size_t i = 0; i < inputs_.size(); ++i) add(inputs_.size() == 1 ? "x" : fmt::format("x{}", i + 1));
  return names;
}

const Named* Scope::converted(const std::shared_ptr<const Source>& source, const Frame& frame, const Coordinate& from,
                              Coordinate to) {
  // If these two stay whole numbers, all do.
  Coordinate probe = from;
  probe.values = {0, 1};
  if (!probe.convert_to(to.units, to.calendar)) return nullptr;
  to.type = is_float(probe.type) ? Type::f64 : Type::i64;
  const auto read = [input = context_.whole_of(source), from, to](Range elements) {
    Coordinate piece = from;
    piece.values = input->read_numbers(Region::flat(elements));
    piece.join_to(to);
    return std::move(piece.values);
  };
  return &keep_numbers(frame.owner, frame, to.type, to.units, read, source.get());
}

const Named& Scope::field_in_each_file(const Named& times, TimeField field, Frame frame) {
  PackedList<Part>::Builder parts;
  times.source()->for_each_part([&](const Part& part) { parts.add(part); });
  std::shared_ptr<const Source> fields =
      std::make_shared<Stack>(frame.owner, std::move(parts).finish(), *context_.cache(), field);
  if (const auto subscript = Subscript::parse(times.source()->subscript()))
    fields = std::make_shared<Slice>(fields, *subscript);
  const auto read = [input = context_.whole_of(fields)](Range elements) {
    return input->read_numbers(Region::flat(elements));
  };
  const std::string title = frame.owner;
  return keep_numbers(title, std::move(frame), Type::i64, "", read, fields.get());
}

const Named& Scope::field_of(const Named& times, const Node& name) {
  const std::string title = name.text + '.' + name.field;
  if (const auto known = found_.find(title); known != found_.end()) return *known->second;
  const auto field = time_fields().find(name.field);
  if (field == time_fields().end()) {
    const auto fields = std::views::keys(time_fields());
    throw name.place.mistake(fmt::format(
        "a time has no field '{}'{}", name.field,
        suggestion(name.field, {fields.begin(), fields.end()}, fmt::format("; it has {}", fmt::join(fields, ", ")))));
  }
  Frame frame = times.frame;
  frame.owner = title;
  if (times.has_clashing_dates) return *(found_[title] = &field_in_each_file(times, field->second, std::move(frame)));
  const Coordinate scale{.type = times.stored_type.value_or(times.input->value_type()),
                         .units = times.source()->schema().units,
                         .calendar = times.calendar};
  TimeScale::of(scale.units, scale.calendar, name.text);
  const auto read = [&times, scale, take = field->second](Range elements) {
    Coordinate piece = scale;
    piece.values = times.numbers ? times.numbers(elements) : times.input->read_numbers(Region::flat(elements));
    take_field(take, piece, times.input->name());
    return std::move(piece.values);
  };
  return *(found_[title] = &keep_numbers(title, std::move(frame), Type::i64, "", read, times.source().get()));
}

}  // namespace shardrun::expression
