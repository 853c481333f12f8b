#include "formats/hdf5/virtual/virtual_array.hpp"

#include <deque>
#include <queue>
#include <unordered_map>

#include "core/error.hpp"
#include "formats/hdf5/virtual/source_series.hpp"

namespace shardrun {
namespace {

constexpr Index most_levels = 16;

Shape extent_of(const StoredArray& array) { return {array.shape.begin(), array.shape.end() - array.element_axes}; }
Shape element_shape_of(const StoredArray& array) { return {array.shape.end() - array.element_axes, array.shape.end()}; }

// The lengths above one of the selection's first box.
Shape long_lengths_of(const Spans& spans) {
  Shape lengths;
  for (const Spans* level = &spans; !level->empty(); level = &level->front().inner) {
    if (level->front().size != 1) lengths.push_back(level->front().size);
  }
  return lengths;
}

// A mapping of "all" of a source does not record its shape. Rows that it has gained since leave the rest in place.
bool may_have_gained_rows(const Shape& source_extent, const Spans& target) {
  Shape row(source_extent.begin() + (source_extent.empty() ? 0 : 1), source_extent.end());
  std::erase(row, 1);
  Shape mapped = long_lengths_of(target);
  if (mapped.size() == row.size() + 1) mapped.erase(mapped.begin());
  return mapped == row;
}

// What the hulls of a view's mappings tell about it.
struct Coverage {
  struct Piece {
    Range hull;
    Index size;
  };

  Index covered = 0;      // at most
  Index interleaved = 0;  // the most hulls that hold one place

  explicit Coverage(std::vector<Piece> pieces) {
    std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.hull.begin; });
    std::priority_queue<Index, std::vector<Index>, std::greater<>> ends;
    Piece cluster{};
    for (const Piece& piece : pieces) {
      while (!ends.empty() && ends.top() <= piece.hull.begin) ends.pop();
      if (ends.empty()) covered += std::exchange(cluster, {piece.hull, 0}).size;
      ends.push(piece.hull.end);
      interleaved = std::max(interleaved, std::ssize(ends));
      cluster.hull.end = std::max(cluster.hull.end, piece.hull.end);
      cluster.size = std::min(cluster.size + piece.size, cluster.hull.size());
    }
    covered += cluster.size;
  }
};

class Resolver {
 public:
  Resolver(StoredArray top, const OpenerPool& openers, const Inspection& inspection, ChunkCache& cache)
      : openers_(openers), inspection_(inspection), cache_(cache) {
    virtuals_.push_back({std::move(top)});
  }

  StoredArray resolve() && {
    for (Index level = 0, first = 0; first < std::ssize(virtuals_); ++level) {
      if (level == most_levels) throw too_deep();
      open_sources_of({std::exchange(first, std::ssize(virtuals_)), std::ssize(virtuals_)});
    }
    views_.resize(virtuals_.size());
    finish(0, 0);
    StoredArray top = std::move(virtuals_.front().array);
    top.layout.reset();
    top.views = std::move(views_);
    top.sources = std::move(sources_);
    return top;
  }

 private:
  struct Virtual {
    StoredArray array;
    std::vector<Index> source_of_mapping;
    Index height = no_index;  // the levels of virtual data sets below it, once it is finished
  };

  struct Wanted {
    const StoredArray* by;
    std::string file;
    std::string path;
  };

  // The message names the outermost data set, which is the one that the user asked for.
  template <class... Arguments>
  Error error(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    return bad_input("cannot read {}: {}", virtuals_.front().array.name(),
                     fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  std::string not_carried_over(const StoredArray& source, std::string_view what) const {
    return fmt::format(
        "{} does not carry over the {} of its virtual source {}; read the sources through a glob or a list, or read "
        "the stored values with --raw",
        virtuals_.front().array.name(), what, source.name());
  }

  Error too_deep() const {
    return error("its virtual sources are nested more than {} deep, or refer to each other in a circle", most_levels);
  }

  void open_sources_of(Range virtuals) {
    std::vector<Wanted> wanted;
    for (Index i = virtuals.begin; i < virtuals.end; ++i) {
      const StoredArray& array = virtuals_[i].array;
      auto& numbers = source_numbers_[array.files[array.holder].path];
      for (const DeclaredMapping& mapping : array.layout->mappings) {
        const auto [entry, is_new] =
            numbers.try_emplace(mapping.file + '\0' + mapping.path, sources_.size() + std::ssize(wanted));
        if (is_new) wanted.push_back({&array, mapping.file, mapping.path});
        virtuals_[i].source_of_mapping.push_back(entry->second);
      }
    }
    Inspection inspection = inspection_;
    inspection.most_listed_chunks /= std::max<Index>(std::ssize(wanted), 1);
    auto opened =
        openers_.describe_all<StoredArray>(std::ssize(wanted), [&](Index i) { return open(wanted[i], inspection); });
    Index number = sources_.size();
    for (const StoredArray& source : opened) {
      if (source.layout) {
        view_of_source_[number] = std::ssize(virtuals_);
        virtuals_.push_back({source});
      }
      ++number;
    }
    sources_.append(std::move(opened));
  }

  StoredArray open(const Wanted& wanted, const Inspection& inspection) const {
    const auto file = h5::find_source_file(wanted.file, wanted.by->files[wanted.by->holder].name);
    if (!file) throw error("its virtual source {} is absent", wanted.file);
    const std::string& member = wanted.by->layout->member;
    const std::string path =
        (wanted.path.starts_with('/') ? "" : "/") + wanted.path + (member.empty() ? "" : "#" + member);
    try {
      const Dataset dataset(*file, path, cache_);
      StoredArray source = dataset.describe(inspection);
      if (!dataset.annotations().mask_path.empty()) source.conventions.refusal = not_carried_over(source, "mask");
      return source;
    } catch (const Error& cause) {
      throw error("its virtual source {}:{} cannot be opened: {}", file->string(), path, cause.what());
    }
  }

  // Settles the virtual sources first, since their shapes depend on their own sources.
  void finish(Index number, Index level) {
    Virtual& own = virtuals_[number];
    if (level + (own.height == no_index ? 0 : own.height) >= most_levels) throw too_deep();
    if (own.height != no_index) return;
    Index height = 0;
    for (const Index source : own.source_of_mapping) {
      if (const auto view = view_of_source_.find(source); view != view_of_source_.end()) {
        finish(view->second, level + 1);
        height = std::max(height, virtuals_[view->second].height + 1);
      }
    }
    own.height = height;
    settle_shape(own);
    make_view(own, views_[number]);
  }

  // Calls visit(mapping with an end, its source, the source's number).
  template <class Visit>
  void for_each_mapping(const Virtual& own, Visit visit) const {
    const PackedList<StoredArray>::Lookup sources(sources_);
    auto number = own.source_of_mapping.begin();
    for (DeclaredMapping mapping : own.array.layout->mappings) {
      const auto opened = sources[*number];
      const auto view = view_of_source_.find(*number);
      const StoredArray& source = view == view_of_source_.end() ? *opened : virtuals_[view->second].array;
      if (const auto [span, axis] = unlimited_span_of(mapping.source); span != nullptr) {
        if (axis >= std::ssize(extent_of(source))) throw mismatch(source);
        span->size = unlimited_span_of(mapping.target).first->size = span->count_before(source.shape[axis]);
      }
      visit(mapping, source, *number++);
    }
  }

  Error mismatch(const StoredArray& source) const {
    return error("its virtual source {} does not have the shape of the part that it maps", source.name());
  }

  void settle_shape(Virtual& own) const {
    const auto& growing = own.array.layout->growing_axes;
    if (growing.empty()) return;
    Shape& shape = own.array.shape;
    for (const Index axis : growing) shape[axis] = 0;
    for_each_mapping(own, [&](const DeclaredMapping& mapping, const StoredArray& source, Index) {
      if (std::ranges::count(long_lengths_of(mapping.target), 0) > 0) return;
      if (!is_sane(mapping.target)) throw mismatch(source);
      const Shape bounds = upper_bounds_of(mapping.target);
      if (bounds.size() != extent_of(own.array).size()) throw mismatch(source);
      for (const Index axis : growing) shape[axis] = std::max(shape[axis], bounds[axis]);
    });
    if (claimed_count(shape) > max_elements) throw error("it claims more than 2^54 values");
  }

  // Whether its indices can be computed without an overflow.
  static bool is_sane(const Spans& spans) {
    return std::ranges::all_of(spans, [](const Span& span) {
      return span.size / span.block <= max_elements / span.stride && is_sane(span.inner);
    });
  }

  // Returns the places that it fills.
  Hyperslab check(const DeclaredMapping& mapping, const StoredArray& array, const StoredArray& source) const {
    const auto fits = [](const Spans& spans, const Shape& extent) {
      return spans.empty() || (is_sane(spans) && std::ranges::equal(upper_bounds_of(spans), extent, std::less_equal()));
    };
    const auto too_small = [&] {
      return error("its virtual source {} is smaller than the part that it maps", source.name());
    };
    if (!fits(mapping.target, extent_of(array))) throw error("the mapping of {} lies outside it", source.name());
    if (element_shape_of(source) != element_shape_of(array)) throw mismatch(source);
    if (!fits(mapping.source, extent_of(source)))
      throw upper_bounds_of(mapping.source).size() == extent_of(source).size() ? too_small() : mismatch(source);
    Hyperslab target(mapping.target, array.shape);
    const Index offered = Hyperslab(mapping.source, source.shape).size();
    if (offered < target.size()) throw too_small();
    if (offered > target.size() && !(mapping.source.empty() && may_have_gained_rows(extent_of(source), mapping.target)))
      throw mismatch(source);
    return target;
  }

  void make_view(Virtual& own, VirtualView& view) const {
    StoredArray& array = own.array;
    PackedList<Mapping>::Builder mappings;
    std::vector<Coverage::Piece> pieces;
    std::vector<bool> is_counted(sources_.size());
    InheritedConventions conventions(array.name(), array.conventions);
    std::string refusal;
    for_each_mapping(own, [&](const DeclaredMapping& mapping, const StoredArray& source, Index number) {
      if (std::ranges::count(long_lengths_of(mapping.target), 0) > 0) return;
      const Hyperslab target = check(mapping, array, source);
      pieces.push_back({target.hull(), target.size()});
      const auto nested = view_of_source_.find(number);
      mappings.add({.source = number,
                    .view = nested == view_of_source_.end() ? no_index : nested->second,
                    .source_shape = source.shape,
                    .source_type = source.type,
                    .from = mapping.source,
                    .to = mapping.target});
      if (is_counted[number]) return;
      is_counted[number] = true;
      add_chunks(array, source);
      conventions.add_source(source.name(), source.conventions, source.type);
      // The conversion to another type takes the values for signed ones.
      if (source.conventions.is_unsigned && source.type != array.type) refusal = not_carried_over(source, "_Unsigned");
    });
    array.conventions = conventions.result();
    if (!refusal.empty()) array.conventions.refusal = refusal;

    const Coverage coverage(std::move(pieces));
    const bool has_gaps = coverage.covered < count_of(array.shape);
    array.chunks.has_gaps |= has_gaps;
    array.chunks.interleaved = std::max<Index>(array.chunks.interleaved, 1) * coverage.interleaved;
    array.chunks.interleaved = std::min(array.chunks.interleaved, sources_.size());
    view = {array.name(), array.shape, array.type, {}, std::move(mappings).finish()};
    // Mappings that take turns might also overlap, and so hide a gap.
    if (has_gaps || coverage.interleaved > 1) view.fill = array.layout->fill;
  }

  static void add_chunks(StoredArray& array, const StoredArray& source) {
    ChunkFacts& all = array.chunks;
    ChunkFacts own = source.chunks;
    // A source with fewer axes is a row, or a part of one.
    if (own.rows > 0 && source.shape.size() < array.shape.size() && count_of(source.shape) <= columns_of(array.shape))
      own.span += (std::exchange(own.rows, 1) - 1) * columns_of(source.shape);
    if (all.shape.empty() && own.shape.size() == array.shape.size()) all.shape = own.shape;
    all.rows = std::max(all.rows, std::min(own.rows, rows_of(array.shape)));
    all.span = std::max(all.span, own.span);
    all.unwritten = std::min(all.unwritten + own.unwritten, max_elements);
    all.interleaved = std::max(all.interleaved, own.interleaved);
    all.has_gaps |= own.has_gaps;
    all.is_uncounted |= own.is_uncounted;
  }

  const OpenerPool& openers_;
  Inspection inspection_;
  ChunkCache& cache_;
  std::deque<Virtual> virtuals_;  // the outermost first, and then level by level
  std::vector<VirtualView> views_;
  PackedList<StoredArray> sources_;
  // By the file that names a source, and by its two names there.
  std::map<std::string, std::unordered_map<std::string, Index>> source_numbers_;
  std::map<Index, Index> view_of_source_;
};

}  // namespace

void resolve_virtual(StoredArray& array, const OpenerPool& openers, const Inspection& inspection, ChunkCache& cache) {
  array = Resolver(std::move(array), openers, inspection, cache).resolve();
}

}  // namespace shardrun
