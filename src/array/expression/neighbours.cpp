#include "array/expression/neighbours.hpp"

#include <fmt/ranges.h>

#include "array/coordinates.hpp"
#include "array/expression/shared_slice.hpp"
#include "array/stack.hpp"
#include "array/units.hpp"
#include "kernels/buffer.hpp"

namespace shardrun::expression {
namespace {

// Up to and with the last slash or, for a `member`, the last #.
std::string start_of(const std::string& path, bool is_member) {
  return path.substr(0, path.rfind(is_member ? '#' : '/') + 1);
}

bool names_member(const std::string& path) { return path.find('#', path.rfind('/')) != std::string::npos; }

bool is_listed(const Container& container, const std::string& path) {
  return std::ranges::count(container.list(), path, &Listed::path) > 0;
}

// Enough to tell its shape and its axes.
Part brief_part(const Container& container, const std::string& path, ChunkCache& cache) {
  return Part::of(container, path, {.raw = true, .inspection = {0, 0}}, cache);
}

StoredAxes stored_axes_of(const Part& part, ChunkCache& cache) {
  StoredAxes stored{.owner = part.path, .shape = part.shape};
  if (part.shape.empty()) return stored;
  const PartAxes axes(part, cache);
  for (std::size_t axis = 0; axis < part.shape.size(); ++axis) stored.names.push_back(axes.name(axis));
  return stored;
}

// One file's copy of a data set that every file should have alike.
class Copy {
 public:
  Copy(const Part& part, ChunkCache& cache)
      : scale_(part.scale()),
        input_({std::make_shared<Stack>("", PackedList<Part>::of(part), cache)}, {}, {}, cache.limit()),
        digest_(digest_of_values(input_)) {}

  // Types and epochs may differ, so long as the values mean the same.
  bool has_values_of(const Copy& other) const {
    if (digest_ == other.digest_ && input_.missing() == other.input_.missing() && scale_.units == other.scale_.units &&
        scale_.calendar == other.scale_.calendar)
      return true;
    if (input_.shape() != other.input_.shape()) return false;
    const auto is_same = [](long double a, long double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    constexpr Index step = 1 << 16;
    const Range all{0, count_of(input_.shape())};
    for (Index i = 0; i < all.pieces(step); ++i) {
      const Region piece = Region::flat(all.piece(i, step));
      Coordinate theirs = other.scale_;
      theirs.values = other.input_.read_numbers(piece);
      if (are_dates(scale_.units) && !theirs.convert_to(scale_.units, scale_.calendar)) return false;
      if (theirs.units != other.scale_.units) {
        for (long double& value : theirs.values) value = rounded_to(scale_.type, value);
      }
      if (!std::ranges::equal(input_.read_numbers(piece), theirs.values, is_same)) return false;
    }
    return true;
  }

 private:
  Coordinate scale_;
  Input input_;
  std::string digest_;
};

}  // namespace

Neighbours::Neighbours(const std::string& text, const Source& source, ChunkCache& cache, const Awaited& awaited)
    : source_(source), cache_(cache), awaited_(awaited), subscript_(source.subscript()) {
  source.for_each_part([&](const Part& part) {
    if (part.is_skipped) return;
    rows_ += part.rows();
    if (parts_++ == 0 || (first_.rows() == 0 && part.rows() > 0)) first_ = part;
    if (!of_other_length_ && part.rows() > 0 && part.rows() != first_.rows() &&
        !awaited.files.contains(plain_path(part.file)))
      of_other_length_ = part;
  });
  const InputText typed = InputText::parse(subscript_.empty() ? text : without_subscript(text));
  files_ = typed.files;
  typed_path_ = typed.path.empty() ? first_.path : typed.path;
  typed_group_ = start_of(typed_path_, false);
}

std::string Neighbours::file_to_look_at() const {
  return awaited_.files.contains(plain_path(first_.file)) ? awaited_.stand_in(first_.file, first_.path) : first_.file;
}

std::vector<std::string> Neighbours::names() const {
  const auto container = open_container(file_to_look_at());
  const std::string group = start_of(first_.path, false);
  std::vector<std::string> names = container->names_in(group.substr(0, group.size() - 1));
  // netCDF-4 stores even a dimension that has no values as a data set.
  const Part own = brief_part(*container, first_.path, cache_);
  const PartAxes axes(own, cache_, container.get());
  for (std::size_t axis = 0; axis < own.shape.size(); ++axis) {
    const std::string& name = axes.name(axis);
    if (std::ranges::count(names, name) > 0 && !axes.coordinate(axis) && !is_listed(*container, group + name))
      std::erase(names, name);
  }
  if (!names_member(first_.path)) return names;
  const std::string compound = start_of(first_.path, true);
  for (const Listed& listed : container->list()) {
    if (listed.path.starts_with(compound)) names.push_back(listed.path.substr(compound.size()));
  }
  return names;
}

std::optional<Neighbours::Found> Neighbours::locate(std::string name) const {
  const auto is_there = [&](const std::string& path) { return is_listed(*open_container(file_to_look_at()), path); };
  if (name.starts_with('/')) {
    const std::string start = start_of(name, names_member(name));
    if (start != start_of(typed_path_, names_member(name)))
      return is_there(name) ? std::optional(Found{.text = files_ + ':' + name, .path = name}) : std::nullopt;
    name.erase(0, start.size());
  }
  if (std::ranges::count(names(), name) == 0) return {};
  const bool is_member = names_member(first_.path) && is_there(start_of(first_.path, true) + name);
  return Found{.text = fmt::format("{}:{}{}", files_, start_of(typed_path_, is_member), name),
               .family = family(),
               .path = start_of(first_.path, is_member) + name};
}

std::string Neighbours::path_in(const Part& part, const Found& found) const {
  const bool is_member = names_member(found.path);
  const std::string start = start_of(found.path, is_member);
  if (start != start_of(first_.path, is_member)) return found.path;
  return start_of(part.path, is_member) + found.path.substr(start.size());
}

bool Neighbours::keeps_its_length(const Found& found) const {
  if (!of_other_length_) return false;
  const Part there = Part::of(of_other_length_->file, path_in(*of_other_length_, found),
                              {.raw = true, .skips_absent = true, .inspection = {0, 0}}, cache_);
  return there.rows() == first_.rows();
}

std::optional<Neighbours::Found> Neighbours::find(const std::string& name, const std::string& own_subscript,
                                                  bool as_is) const {
  auto found = locate(name);
  if (!found || (parts_ == 1 && subscript_.empty())) return found;

  const auto container = open_container(file_to_look_at());
  const auto axes_at = [&](const std::string& path) {
    return stored_axes_of(brief_part(*container, path, cache_), cache_);
  };
  SharedSlice pair{.input = axes_at(first_.path), .other = axes_at(found->path), .as_is = as_is};
  const auto rows_name = [](const StoredAxes& axes) { return axes.names.empty() ? "" : axes.names.front(); };
  const bool are_named = !rows_name(pair.input).empty() && !rows_name(pair.other).empty();
  const bool has_same_rows =
      pair.input.shape.empty() == pair.other.shape.empty() &&
      (are_named ? rows_name(pair.input) == rows_name(pair.other)
                 : rows_of(pair.input.shape) == rows_of(pair.other.shape) && !keeps_its_length(*found));
  found->is_repeated = parts_ > 1 && !has_same_rows;
  if (found->is_repeated) found->text = first_.file + ':' + found->path;
  if (subscript_.empty()) return found;

  if (parts_ > 1) {
    const auto join_rows = [&](StoredAxes& axes) {
      if (axes.shape.empty()) axes = {.owner = axes.owner, .shape = {0}, .names = {""}};
      axes.shape.front() = rows_;
    };
    join_rows(pair.input);
    if (has_same_rows) join_rows(pair.other);
    pair.shares_rows = has_same_rows;
  }
  found->text += pair.subscript(subscript_, own_subscript);
  if (!own_subscript.empty()) found->family.clear();
  return found;
}

void Neighbours::require_same_in_all_files(const Found& found, const ReadOptions& options,
                                           const OpenerPool& openers) const {
  std::vector<std::pair<std::string, std::string>> places;
  source_.for_each_part([&](const Part& part) {
    if (part.rows() > 0 && !awaited_.files.contains(plain_path(part.file)))
      places.emplace_back(part.file, path_in(part, found));
  });
  places.erase(std::unique(places.begin(), places.end()), places.end());
  const auto part_at = [&](Index i) { return Part::of(places[i].first, places[i].second, options, cache_); };
  const auto name_at = [&](Index i) { return places[i].first + ':' + places[i].second; };
  const auto refusal = [&](const std::string& how) {
    return bad_input(
        "files joined by rows must agree in {}, which does not run along their rows, but {}; --join as-is takes the "
        "first file's for all of them",
        found.path.substr(start_of(found.path, names_member(found.path)).size()), how);
  };

  std::optional<Copy> first;
  Index first_number = 0;
  const auto all_units = openers.describe_all<std::string>(std::ssize(places), [&](Index i) {
    const Part part = part_at(i);
    if (part.is_skipped) return std::string();
    if (!first) {
      while (part_at(first_number).is_skipped) ++first_number;
      first.emplace(part_at(first_number), cache_);
    }
    if (i != first_number && !first->has_values_of(Copy(part, cache_)))
      throw refusal(fmt::format("{} differs from {}", name_at(first_number), name_at(i)));
    return part.stored.conventions.units;
  });
  std::pair<Index, std::string> wanted;
  for (Index i = 0; const std::string& units : all_units) {
    if (!declares_units(wanted.second)) wanted = {i, units};
    if (!units_agree(wanted.second, units) && !(are_dates(wanted.second) && are_dates(units))) {
      throw refusal(
          fmt::format(R"({} is in "{}" and {} in "{}")", name_at(wanted.first), wanted.second, name_at(i), units));
    }
    ++i;
  }
}

std::string digest_of_values(const Input& input) {
  const Range all{0, count_of(input.shape())};
  constexpr Index step = 1 << 16;
  std::string text = fmt::format("{} {}", name_of(input.type()), fmt::join(input.shape(), " "));
  const Buffer values = Buffer::host(step * size_of(input.type()));
  for (Index i = 0; i < all.pieces(step); ++i) {
    const Index bytes = input.read(Region::flat(all.piece(i, step)), values.data()).bytes();
    text += fmt::format(" {:x}", std::hash<std::string_view>()(std::string_view(values.data<char>(), bytes)));
  }
  return digest_of(text);
}

}  // namespace shardrun::expression
