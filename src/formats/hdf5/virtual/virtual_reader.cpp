#include "formats/hdf5/virtual/virtual_reader.hpp"

#include <unistd.h>

#include "core/error.hpp"
#include "kernels/buffer.hpp"

namespace shardrun {
namespace {

// Floats are rounded, as the library does. Where it would clamp or truncate, this returns the offset of the value.
template <class From, class To>
Index convert(const From* from, To* to, Index count) {
  for (Index i = 0; i < count; ++i) {
    const auto value = static_cast<Arithmetic<From>>(from[i]);
    if constexpr (is_float_v<To>) {
      to[i] = static_cast<To>(value);
      if (std::isinf(static_cast<Arithmetic<To>>(to[i])) && !std::isinf(static_cast<double>(value))) return i;
    } else {
      const auto wide = static_cast<long double>(value);
      if (!(wide >= std::numeric_limits<To>::lowest() && wide <= std::numeric_limits<To>::max())) return i;
      to[i] = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
      if (to[i] != wide) return i;
    }
  }
  return no_index;
}

void fill_region(const VirtualView& view, const Region& region, std::byte* to) {
  const Index value_bytes = size_of(view.type);
  const Index values = std::ssize(view.fill) / value_bytes;
  if (values == 1) return StridedCopy{0, to, region.size() * value_bytes}.fill_with(view.fill.data(), value_bytes);
  for (Index i = 0; i < region.size(); ++i)
    std::memcpy(to + i * value_bytes, &view.fill[region.element(i) % values * value_bytes], value_bytes);
}

// Sources that take turns should all stay open. Each may take two descriptors and half a megabyte in the library, and
// several virtual data sets may be open at once.
Index sources_to_keep_open(const StoredArray& array, const ChunkCache& cache) {
  const Index affordable = std::min<Index>(sysconf(_SC_OPEN_MAX) / 32, cache.limit() >> 19);
  return std::max<Index>(std::min(array.chunks.interleaved + 2, affordable), 4);
}

}  // namespace

// Brings the values of one region of a view from its sources, route by route.
class VirtualReader::Transfer {
 public:
  Transfer(const VirtualReader& reader, const VirtualView& view, const Region& region, std::byte* to)
      : reader_(reader),
        view_(view),
        region_(region.is_one_run() ? Region{region.first, 1, region.size(), region.size()} : region),
        to_(to),
        value_bytes_(size_of(view.type)) {}

  Range hull() const { return {region_.first, region_.element(region_.size() - 1) + 1}; }

  // The rows of the region are joined for as long as their ordinals are evenly spaced, so that a rectangle of the view
  // is read as one rectangle of the source.
  void follow(const Route& route) {
    route_ = &route;
    read_source_ = nullptr;
    const Range wanted = hull().overlap(route.to.hull()).shifted(-region_.first);
    Region batch;
    for (Index row = wanted.begin / region_.stride; row * region_.stride < wanted.end; ++row) {
      const Range places = Range{0, region_.columns}.shifted(region_.first + row * region_.stride);
      const Range ordinals = route.to.ordinals_within(places);
      if (ordinals.size() == 0) continue;
      if (batch.rows == 1) batch.stride = ordinals.begin - batch.first;
      if (batch.columns == ordinals.size() && batch.first + batch.rows * batch.stride == ordinals.begin) {
        ++batch.rows;
        continue;
      }
      if (batch.rows > 0) bring(batch);
      batch = {ordinals.begin, 1, ordinals.size(), ordinals.size()};
    }
    if (batch.rows > 0) bring(batch);
  }

 private:
  // Of a place in the view, within the caller's memory.
  Index offset_of(Index place) const {
    return (place - region_.first) / region_.stride * region_.columns + (place - region_.first) % region_.stride;
  }

  void bring(const Region& ordinals) {
    if (!read_source_) read_source_ = reader_.open_source(*route_);
    const Index first = offset_of(route_->to.place_of(ordinals.first));
    const Index last = offset_of(route_->to.place_of(ordinals.element(ordinals.size() - 1)));
    if (route_->source_type == view_.type && last - first + 1 == ordinals.size())
      return gather(ordinals, to_ + first * value_bytes_);
    ordinals.for_each_piece(piece_values, [&](const Region& piece, Index) {
      gather(piece, room(gathered_));
      scatter(piece, in_type_of_view(piece));
    });
  }

  static std::byte* room(Buffer& buffer) {
    if (buffer.bytes() == 0) buffer = Buffer::host(8 * piece_values);
    return buffer.data();
  }

  // Reads the source's elements with these ordinals, and lays them end to end.
  void gather(Region ordinals, std::byte* to) {
    const Hyperslab& from = route_->from;
    const Index bytes = size_of(route_->source_type);
    if (from.is_contiguous()) {
      ordinals.first += from.hull().begin;
      return read_source_(ordinals, to);
    }
    const bool has_cheap_gaps = (from.hull().size() - from.size()) / from.runs() * bytes <= cheap_gap_bytes;
    ordinals.for_each_run([&](Range run, Index offset) {
      std::byte* place = to + offset * bytes;
      if (has_cheap_gaps) return gather_through_gaps(run, place);
      from.for_each_region(run, [&](const Region& places, Index ordinal) {
        read_source_(places, place + (ordinal - run.begin) * bytes);
      });
    });
  }

  void gather_through_gaps(Range run, std::byte* to) {
    const Hyperslab& from = route_->from;
    const Index bytes = size_of(route_->source_type);
    const Index end = from.place_of(run.end - 1) + 1;
    for (Index next = run.begin; next < run.end;) {
      const Index first = from.place_of(next);
      const Range stretch{first, std::min(first + piece_values, end)};
      read_source_(Region::flat(stretch), room(with_gaps_));
      const Range ordinals = from.ordinals_within(stretch);
      from.for_each_region(ordinals, [&](const Region& places, Index ordinal) {
        const Index row_bytes = places.columns * bytes;
        StridedCopy::of_runs(to + (ordinal - run.begin) * bytes, row_bytes,
                             {places.rows, places.stride * bytes, row_bytes})
            .copy_from(with_gaps_.data() + (places.first - first) * bytes);
      });
      next = ordinals.end;
    }
  }

  const std::byte* in_type_of_view(const Region& ordinals) {
    if (route_->source_type == view_.type) return gathered_.data();
    const Index refused = with_type(route_->source_type, [&]<class From>(From) {
      return with_type(view_.type, [&]<class To>(To) {
        return convert(gathered_.data<From>(), reinterpret_cast<To*>(room(converted_)), ordinals.size());
      });
    });
    if (refused == no_index) return converted_.data();
    throw bad_input(
        "{} is {}, which cannot hold the value of its virtual source {} at its row {}; read the sources "
        "through a glob or a list instead",
        view_.name, name_of(view_.type), reader_.sources_[route_->source]->name(),
        route_->to.place_of(ordinals.element(refused)) / columns_of(view_.shape));
  }

  // Puts values that lie end to end at the places that their ordinals have in the view.
  void scatter(const Region& ordinals, const std::byte* from) const {
    for (Index done = 0; done < ordinals.size();) {
      // Places are evenly spaced in memory only within one row of the region.
      const Index ordinal = ordinals.element(done);
      const Index place = route_->to.place_of(ordinal);
      const Index row_end = place - (place - region_.first) % region_.stride + region_.columns;
      const Range run{ordinal,
                      std::min(route_->to.ordinals_within({place, row_end}).end,
                               ordinal + (ordinals.is_one_run() ? ordinals.size() - done
                                                                : ordinals.columns - done % ordinals.columns))};
      route_->to.for_each_region(run, [&](const Region& places, Index first) {
        const Index row_bytes = places.columns * value_bytes_;
        StridedCopy::of_runs(to_ + offset_of(places.first) * value_bytes_, row_bytes,
                             {places.rows, row_bytes, places.stride * value_bytes_})
            .copy_from(from + (done + first - ordinal) * value_bytes_);
      });
      done += run.size();
    }
  }

  const VirtualReader& reader_;
  const VirtualView& view_;
  Region region_;
  std::byte* to_;
  Index value_bytes_;
  const Route* route_ = nullptr;
  ArrayReader read_source_;  // of that route, once it is needed
  Buffer gathered_;
  Buffer with_gaps_;
  Buffer converted_;
};

VirtualReader::VirtualReader(const StoredArray& array, ChunkCache& cache)
    : array_(array), cache_(cache), sources_(array.sources), open_(sources_to_keep_open(array, cache)) {
  for (const VirtualView& view : array.views) {
    Routes& routes = routes_.emplace_back();
    routes.in_order.reserve(view.mappings.size());
    for (const Mapping& mapping : view.mappings) {
      routes.by_first_place.push_back(std::ssize(routes.in_order));
      routes.in_order.push_back({mapping.source, mapping.view, mapping.source_type,
                                 Hyperslab(mapping.from, mapping.source_shape), Hyperslab(mapping.to, view.shape)});
    }
    std::ranges::sort(routes.by_first_place, {}, [&](Index route) { return routes.in_order[route].to.hull().begin; });
    for (const Index route : routes.by_first_place)
      routes.reach.push_back(
          std::max(routes.reach.empty() ? 0 : routes.reach.back(), routes.in_order[route].to.hull().end));
  }
}

std::vector<Index> VirtualReader::Routes::that_may_fill(Range places) const {
  std::vector<Index> found;
  for (auto i = std::ranges::upper_bound(reach, places.begin) - reach.begin(); i < std::ssize(reach); ++i) {
    const Range hull = in_order[by_first_place[i]].to.hull();
    if (hull.begin >= places.end) break;
    if (hull.end > places.begin) found.push_back(by_first_place[i]);
  }
  std::ranges::sort(found);
  return found;
}

void VirtualReader::read_view(Index number, const Region& region, std::byte* to) const {
  if (region.size() == 0) return;
  const VirtualView& view = array_.views[number];
  if (!view.fill.empty()) fill_region(view, region, to);
  Transfer transfer(*this, view, region, to);
  for (const Index route : routes_[number].that_may_fill(transfer.hull()))
    transfer.follow(routes_[number].in_order[route]);
}

ArrayReader VirtualReader::open_source(const Route& route) const {
  if (route.view != no_index)
    return
        [this, &route](const Region& region, void* to) { read_view(route.view, region, static_cast<std::byte*>(to)); };
  const auto source = open_.get(route.source, [&] {
    const auto array = sources_[route.source];
    return std::make_shared<const OpenSource>(array, open_array(*array, cache_));
  });
  return [source](const Region& region, void* to) { source->read(region, to); };
}

}  // namespace shardrun
