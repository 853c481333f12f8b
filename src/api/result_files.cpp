#include "api/result_files.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "api/arrays.hpp"
#include "array/auxiliary.hpp"
#include "formats/format.hpp"
#include "ops/common/axes.hpp"
#include "ops/common/operation.hpp"
#include "report/origin.hpp"

namespace shardrun {
namespace {

constexpr Index values_a_piece = 1 << 20;

// The labels of a table's columns, if those have no dimension that could hold them.
std::vector<std::string> column_names_in(const Schema& table) {
  return table.shape.size() == 2 && table.dimension_names()[1].empty() ? table.labels(1) : std::vector<std::string>();
}

// Describes the arrays of one file. They share an axis if it has the same name and positions in each.
class Describer {
 public:
  explicit Describer(World& world) : world_(world) {}

  // Collective. The target is valid while this lives.
  Target target_of(const std::string& name, const Array& array, bool is_sharded) {
    const OpenerPool ranks{world_.rank(), world_.size(), std::bind_front(&World::gather_texts, &world_)};
    const Sources whole{std::make_shared<MemorySource>(name, caller_array(name, array.view()), ReadOptions{},
                                                       is_sharded ? ranks : OpenerPool{})};
    Target target{{.name = name,
                   .type = static_cast<Type>(array.dtype),
                   .shape = whole.front()->schema().shape,
                   .fill_bits = array.fill_bits,
                   .dimensions = dimensions_of(inputs_.emplace_back(whole, Selection{}, ReadOptions{}, 0)),
                   .units = array.units}};
    target.spec.column_names = column_names_in(whole.front()->schema());
    std::vector<int> numbers;
    numbers.reserve(target.spec.dimensions.size());
    for (const Dimension& dimension : target.spec.dimensions)
      numbers.push_back(number_of(dimension, target.spec.shape[dimension.input_axis]));
    for (Dimension& dimension : target.spec.dimensions) {
      auto auxiliaries = dimension.auxiliaries();
      for (Dimension::Auxiliary& auxiliary : auxiliaries) {
        for (int& axis : auxiliary.input_axes) axis = numbers[axis];
      }
      dimension.auxiliaries = [auxiliaries] { return auxiliaries; };
      dimension.input_axis = numbers[dimension.input_axis];
    }
    return target;
  }

 private:
  int number_of(const Dimension& dimension, Index length) {
    const auto numbers = dimension.coordinate({0, length}).value_or(CoordinateValues{});
    const auto next = static_cast<int>(axes_.size());
    return axes_.try_emplace({dimension.name, numbers.bytes, dimension.labels()}, next).first->second;
  }

  World& world_;
  std::deque<Input> inputs_;
  std::map<std::tuple<std::string, std::vector<std::byte>, std::vector<std::string>>, int> axes_;
};

void write_array(World& world, Results& results, const Target& target, const Array& array) {
  const Range all{0, array.size()};
  const Index first = array.shape == target.spec.shape ? 0 : array.first_row * columns_of(array.shape);
  const MemoryReader reader(target.spec.name, {array.data.get(), target.spec.type, {all.size()}, {}, array.gpu});
  const Buffer values = Buffer::host(std::min(all.size(), values_a_piece) * size_of(target.spec.type));
  for (Index i = 0; i < all.pieces(values_a_piece); ++i) {
    world.throw_if_stopped();
    const Range piece = all.piece(i, values_a_piece);
    reader.read(Region::flat(piece), values.data());
    results.write(target, Region::flat(piece.shifted(first)), values.data());
  }
}

// An input marks missing floats with a NaN of its own, and an output with the usual one.
void read_array(World& world, Results& results, const Target& target, const Input& input) {
  const Range all{0, count_of(input.shape())};
  const Buffer values = Buffer::host(std::min(all.size(), values_a_piece) * size_of(input.type()));
  for (Index i = 0; i < all.pieces(values_a_piece); ++i) {
    world.throw_if_stopped();
    const Region piece = Region::flat(all.piece(i, values_a_piece));
    input.read(piece, values.data());
    with_type(input.type(), [&]<class T>(T) {
      if constexpr (is_float_v<T>)
        std::replace_if(values.data<T>(), values.data<T>() + piece.size(), is_nan<T>, fill_value<T>());
    });
    results.write(target, piece, values.data());
  }
}

// Ranks that wrote different files, or different arrays, would wait for each other for ever.
void require_same_request(World& world, const Result& result, const std::string& path, bool may_replace) {
  const std::string mine = fmt::format("{}", std::tuple(path, may_replace, std::views::keys(result.arrays)));
  if (world.roots_text(mine) == mine) return;
  throw bad_input(
      "rank {} was given another path, other options or other arrays to save than rank 0; the ranks write one file "
      "together",
      world.rank());
}

}  // namespace

std::string attributes_text(const Attributes& attributes) {
  Json json = Json::object();
  for (const auto& [name, value] : attributes)
    json[name] = std::visit([](const auto& held) { return Json(held); }, value);
  return text_of(json);
}

Attributes parse_attributes(const std::string& text) try {
  Attributes attributes;
  for (const auto& [name, value] : Json::parse(text).get<std::map<std::string, Json>>()) {
    if (!value.is_array()) {
      attributes[name] = value.is_string() ? Attribute(value.get<std::string>()) : Attribute(value.get<Index>());
    } else if (value.empty() || value.front().is_string()) {
      attributes[name] = value.get<std::vector<std::string>>();
    } else {
      attributes[name] = value.get<std::vector<Index>>();
    }
  }
  return attributes;
} catch (const Json::exception& cause) {
  throw bad_input("a result's attributes are not those that a call gave: {}", cause.what());
}

void save_result(Machine& machine, const Result& result, const std::string& path, bool may_replace) {
  World& world = machine.world();
  if (result.attributes.empty()) throw bad_input("only a result that has kept its attributes can be saved");
  if (path.empty()) throw bad_input("a result needs the name of a file to be saved in");
  require_same_request(world, result, path, may_replace);
  Attributes attributes = parse_attributes(result.attributes);
  Seconds seconds;
  Describer describer(world);
  Results results(world, seconds, path);
  for (const std::filesystem::path& input : report::inputs_as_they_lay(attributes)) results.protect(input, true);
  std::vector<Target> targets;
  for (const auto& [name, array] : result.arrays) {
    const bool has_all = array.shape.empty() || array.all_rows <= array.shape.front();
    const bool is_sharded = world.combined(has_all ? 0 : 1, Combine::sum) > 0;
    if (is_sharded && world.combined(rows_of(array.shape), Combine::sum) != array.all_rows)
      throw bad_input("the ranks of this session do not hold all {} rows of '{}'", array.all_rows, name);
    targets.push_back(describer.target_of(name, array, is_sharded));
    targets.back().of_model = !is_sharded;
  }
  targets = results.declare(targets);
  results.claim(may_replace, 1);
  results.lay_out();
  for (const Target& target : targets) {
    if (world.is_root() || !target.of_model) write_array(world, results, target, result[target.spec.name]);
  }
  attributes.erase("format_version");
  results.publish(std::move(attributes), [] {});
}

Result load_result(Machine& machine, const std::string& path) {
  const std::vector<Listed> listed = list_datasets(path);
  const Attributes attributes = read_attributes(path);
  const Json stored = Json::parse(attribute_or_empty<std::string>(attributes, "result"), nullptr, false);
  if (!attributes.contains("command") || stored.is_discarded())
    throw bad_input("{} is not an output of shardrun", path);

  // Every rank reads the whole file for itself.
  World alone({}, machine.world().hooks());
  Machine own(alone);
  Seconds seconds;
  MemorySink sink(alone);
  const Step step{.sink = &sink};
  Results results(alone, seconds, "", &sink);
  Context context(step, own, results, {}, {});
  std::vector<Target> targets;
  std::map<std::string, const Input*> inputs;
  std::set<std::string> coordinates;
  for (const Listed& dataset : listed) {
    const Input& input = context.open_whole(fmt::format("{}:{}", path, dataset.path), "input");
    Target target = Target::of(dataset.path.substr(1), input.type(), input.shape(), input.missing().declared);
    target.spec.dimensions = dimensions_of(input);
    target.spec.column_names = column_names_in(input.schema());
    target.spec.units = input.schema().units;
    if (input.missing().declared && !is_float(input.type())) target.spec.fill_bits = input.missing().bits;
    for (const Dimension& dimension : target.spec.dimensions) coordinates.insert(dimension.name);
    for (const Auxiliary& auxiliary : auxiliaries_of(input)) coordinates.insert(auxiliary.name);
    inputs[target.spec.name] = &input;
    targets.push_back(std::move(target));
  }
  std::erase_if(targets, [&](const Target& target) { return coordinates.contains(target.spec.name); });
  targets = results.declare(targets);
  results.lay_out();
  for (const Target& target : targets) read_array(alone, results, target, *inputs.at(target.spec.name));
  results.publish({}, [] {});
  return {.arrays = arrays_of(sink.take(), on_host),
          .report = text_of({{"op", attribute_or_empty<std::string>(attributes, "command")}, {"result", stored}}),
          .attributes = attributes_text(attributes)};
}

}  // namespace shardrun
