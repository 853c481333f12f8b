// The part of a Context that opens expressions, and lines weights and keys up with the data.
#include "ops/common/expression/binder.hpp"

namespace shardrun {
namespace {

using expression::AxisMap;
using expression::Binder;
using expression::Mismatch;

// The frame with a length of one along the axes that do not vary.
expression::Frame narrowed(expression::Frame frame, const std::vector<bool>& varies) {
  for (std::size_t axis = 0; axis < varies.size(); ++axis) {
    if (varies[axis]) continue;
    frame.axes[axis] = {{.name = frame.axes[axis].name, .length = 1}};
    frame.axes[axis].coordinate = [](Range) { return std::optional<Coordinate>(); };
  }
  return frame;
}

std::vector<bool> axes_that_vary(const expression::Frame& part, const AxisMap& map, const expression::Frame& whole) {
  std::vector<bool> varies(whole.axes.size());
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    if (map[axis]) varies[*map[axis]] = part.axes[axis].length == whole.axes[*map[axis]].length;
  }
  return varies;
}

Error misfit(const char* option, const Mismatch& mismatch) { return bad_input("--{}: {}", option, mismatch.what()); }

// The values of an expression, repeated to fill the data. Only its --where can make it too large for that.
std::shared_ptr<const Source> filling(const expression::Frame& data, Binder& binder, expression::Scope& scope) {
  try {
    return binder.source_in(data, scope.broadcaster().fit(binder.frame(), data), scope.context().step.nan);
  } catch (const Mismatch&) {
    throw bad_input("--where has more values than the data: it gives ({}), which does not fit {}",
                    fmt::join(binder.frame().shape(), ", "), data.text());
  }
}

}  // namespace

expression::Scope& Context::scope() {
  if (!scope_) scope_ = std::make_shared<expression::Scope>(*this, input_sources_);
  return *scope_;
}

Sources Context::masked_inputs() {
  if (step.where.empty()) return input_sources_;
  Sources masked;
  for (std::size_t number = 0; number < input_sources_.size(); ++number) {
    Binder binder(scope());
    binder.take(scope().input(number), "where");
    binder.mask({"where", step.where});
    masked.push_back(filling(scope().input(number).frame, binder, scope()));
  }
  return masked;
}

std::shared_ptr<const Source> Context::expression_source() {
  Binder binder(scope());
  binder.take({"expr", step.expr});
  const bool is_number = binder.is_constant() && binder.frame().axes.empty();
  const Index own_values = count_of(binder.frame().shape());
  if (!step.where.empty()) binder.mask({"where", step.where});
  // A number stands for every value of the INPUT, and so does an expression that is smaller than its condition.
  if (is_number || count_of(binder.frame().shape()) > own_values)
    return filling(scope().broadcaster().home(), binder, scope());
  expression::Frame frame = binder.frame();
  const AxisMap map = scope().broadcaster().order_as_home(frame);
  scope().note_slices(frame);
  return binder.source_in(frame, map, step.nan);
}

expression::Frame Context::frame_of(const Input& table, const Selection& selection) {
  if (table.sources().size() == 1 && table.sources().front() == input_sources_.front() && !selection.transpose &&
      selection.columns.empty())
    return scope().broadcaster().home();
  const Input& whole = unselected_.emplace_back(table.sources(), selection, ReadOptions{}, cache_->limit());
  auto frame = expression::Frame::of(whole, whole.schema());
  for (std::size_t axis = 0; axis < frame.axes.size(); ++axis) {
    frame.axes[axis].is_sliced = scope().is_sliced(axis, selection.transpose);
    if (frame.axes[axis].is_sliced) frame.axes[axis].arrays.clear();
  }
  return frame;
}

bool Context::lines_up_by_position(std::size_t axis) const {
  return step.joins_as_is || (scope_ && scope_->is_sliced(axis, step.selection.transpose));
}

const Input& Context::open_aligned(const Input& table, const std::string& text, const char* option) {
  Binder binder(scope());
  binder.take_input_or_expression({option, text});
  const auto open = [&](const expression::Frame& whole, const AxisMap& map, std::vector<bool> varies,
                        Selection selection) -> const Input& {
    const bool has_rows = !varies.empty() && varies.front();
    const bool has_columns = std::ranges::count(varies, true) > (has_rows ? 1 : 0);

    if (selection.transpose || !selection.columns.empty()) {
      // The selection flattens the columns, so they vary together or not at all.
      for (std::size_t axis = 1; axis < varies.size(); ++axis) varies[axis] = has_columns;
      if (!(selection.transpose ? has_rows : has_columns)) selection.columns = {{0, 1}};
    }
    if (!(selection.transpose ? has_columns : has_rows)) selection.rows.reset();
    const auto source = binder.small_source_in(narrowed(whole, varies), map, step.nan, count_of(table.shape()));
    const Input& aligned = make_input({source}, option, selection, step.nan);
    if (aligned.is_flattened() || table.is_flattened())
      varies = selection.transpose ? std::vector{has_columns, has_rows} : std::vector{has_rows, has_columns};
    varies.resize(aligned.shape().size());
    aligned_axes_[&aligned] = std::move(varies);
    return aligned;
  };

  // It is lined up with the table as that is stored, and then selected in the same way.
  const expression::Frame stored = frame_of(table, {});
  try {
    const AxisMap map = scope().broadcaster().fit(binder.frame(), stored);
    return open(stored, map, axes_that_vary(binder.frame(), map, stored), step.selection);
  } catch (const Mismatch& mismatch) {
    if (!step.selection.transpose && step.selection.columns.empty()) throw misfit(option, mismatch);
  }
  const expression::Frame selected =
      frame_of(table, {.transpose = step.selection.transpose, .columns = step.selection.columns});
  try {
    const AxisMap map = scope().broadcaster().fit(binder.frame(), selected);
    return open(selected, map, axes_that_vary(binder.frame(), map, selected), {.rows = step.selection.rows});
  } catch (const Mismatch& mismatch) {
    throw misfit(option, mismatch);
  }
}

const Input& Context::open_along(const Input& table, const std::vector<bool>& axes, const std::string& text,
                                 const char* option) {
  Binder binder(scope());
  binder.take({option, text});
  const expression::Frame whole =
      frame_of(table, {.transpose = step.selection.transpose, .columns = step.selection.columns});
  expression::Frame frame{.owner = "the rows of " + whole.owner};
  for (std::size_t axis = 0; axis < whole.axes.size(); ++axis) {
    if (axes[axis]) frame.axes.push_back(whole.axes[axis]);
  }
  try {
    const auto source = binder.source_in(frame, scope().broadcaster().fit(binder.frame(), frame), step.nan);
    return make_input({source}, option, {.rows = !axes.empty() && axes.front() ? step.selection.rows : std::nullopt},
                      step.nan);
  } catch (const Mismatch& mismatch) {
    throw misfit(option, mismatch);
  }
}

// Arrays that fit the data's last axes, and are the same on all ranks, may as well be meant for those axes.
void Context::refuse_if_also_whole(const std::string& text, const std::string& option, const expression::Frame& data) {
  const auto& own = step.arrays.at(text).values.shape;
  const auto shape = data.shape();
  const bool fits_last_axes = own.size() < shape.size() && std::equal(own.rbegin(), own.rend(), shape.rbegin());
  if (world.combined(fits_last_axes ? 1 : 0, Combine::min) == 0) return;
  const std::string mine =
      expression::digest_of_values(*whole_of(open_source(text, option.c_str(), {}, step.nan, false)));
  opened_.pop_back();
  if (world.combined(world.roots_text(mine) == mine ? 1 : 0, Combine::min) == 0) return;
  throw bad_input(
      "{} fits both the rows, as each rank's shard, and the data's last axes; give it as many axes as the data, as in "
      "w[:, None] or w[None, :]",
      text);
}

// Each rank's array is its shard if together they make the data's rows. Otherwise every rank gives the whole.
std::shared_ptr<const Source> Context::open_operand_source(const std::string& text, const std::string& option,
                                                           const expression::Frame& data) {
  const auto array = step.arrays.find(text);
  if (array == step.arrays.end() || world.size() == 1)
    return open_source(text, option.c_str(), step.selection, step.nan);
  auto source = open_source(text, option.c_str(), {}, step.nan);
  const auto names = source->schema().dimension_names();
  const bool has_rows =
      !data.axes.empty() && !array->second.values.shape.empty() && source->schema().rows() == data.axes.front().length;
  if (has_rows && (names.front().empty() || data.axes.front().name.empty())) {
    refuse_if_also_whole(text, option, data);
    return source;
  }
  if (has_rows && names.front() == data.axes.front().name) return source;
  opened_.pop_back();
  auto whole = open_source(text, option.c_str(), {}, step.nan, false);
  require_same_on_all_ranks(*whole_of(whole));
  return whole;
}

}  // namespace shardrun
