#include "array/expression/operands.hpp"

#include "array/lattice.hpp"

namespace shardrun::expression {
namespace {

// Some indices of each axis of an array, in rising order.
using Cover = std::vector<Progression>;

Index size_of_cover(const Cover& cover) {
  return std::transform_reduce(cover.begin(), cover.end(), Index{1}, std::multiplies(),
                               std::mem_fn(&Progression::count));
}

Index first_index(const Pick& pick, const Box& box) {
  return pick.first + (pick.axis ? box.start[*pick.axis] * pick.step : 0);
}

// The axes that have no pick are taken whole.
Cover cover_of(const std::vector<Pick>& picks, const Shape& shape, const Box& box) {
  Cover cover(shape.size());
  std::ranges::transform(shape, cover.begin(), [](Index length) { return Progression{0, length}; });
  std::ranges::transform(picks, cover.begin(), [&](const Pick& pick) {
    const Progression taken{first_index(pick, box), pick.axis ? box.count[*pick.axis] : 1, pick.step};
    return Progression{taken.hull({0, taken.count}).begin, taken.count, std::abs(taken.step)};
  });
  return cover;
}

void widen(Cover& hull, const Cover& other) {
  for (std::size_t axis = 0; axis < hull.size(); ++axis) {
    Progression& own = hull[axis];
    const Index last = std::max(own.at(own.count - 1), other[axis].at(other[axis].count - 1));
    own.first = std::min(own.first, other[axis].first);
    own.count = (last - own.first) / own.step + 1;
  }
}

bool are_shifted(const Pick& one, const Pick& other) {
  if (one.axis != other.axis || one.step != other.step) return false;
  return one.axis ? (one.first - other.first) % one.step == 0 : one.first == other.first;
}

// Gives the cover's own axes their strides.
Strided fetch(Device& device, const Input& input, const Cover& cover, int slot) {
  const Index bytes = size_of(input.type());
  Shape counts(cover.size());
  Shape steps = dense_strides(input.shape());
  Range hull{0, 1};
  for (std::size_t axis = 0; axis < cover.size(); ++axis) {
    counts[axis] = cover[axis].count;
    hull = hull.shifted(cover[axis].first * steps[axis]);
    steps[axis] *= cover[axis].step;
    hull.end += (counts[axis] - 1) * steps[axis];
  }
  const Index size = size_of_cover(cover);
  const auto at = [&](const void* data, Shape strides) {
    return Strided{static_cast<const std::byte*>(data), input.type(), input.missing(), std::move(strides)};
  };
  if (const InPlace found = input.in_place(Region::flat(hull)); found.data && found.is_on_gpu == device.is_gpu()) {
    device.note_read(input, size * bytes);
    return at(found.data, steps);
  }

  const Shape dense = dense_strides(counts);
  const Region region{hull.begin, rows_of(counts), columns_of(counts), input.columns()};
  // Any gap among the columns, or between the rows, would make the hull longer.
  if (region.element(size - 1) + 1 == hull.end) return at(device.load(input, region, slot), dense);

  device.note_read(input, size * bytes);
  const auto read = [&](std::byte* to) {
    Lattice lattice{.first = hull.begin, .to = to};
    for (std::size_t axis = 0; axis < cover.size(); ++axis)
      lattice.axes.push_back({counts[axis], steps[axis], dense[axis]});
    read_lattice(*input.sources().front(), std::move(lattice), {input.type(), input.missing()});
  };
  return at(device.gather(size * bytes, read, slot), dense);
}

// An operand's values for a box, from those of a cover that holds them.
Strided part_of(const Strided& fetched, const Cover& cover, const Operand& operand, const Box& box) {
  Strided part{fetched.data, fetched.type, fetched.missing, Shape(box.count.size())};
  for (std::size_t axis = 0; axis < cover.size(); ++axis) {
    const Pick& pick = operand.picks[axis];
    const Index stride = fetched.strides[axis];
    part.data += (first_index(pick, box) - cover[axis].first) / cover[axis].step * stride * size_of(part.type);
    if (pick.axis) part.strides[*pick.axis] = pick.step < 0 ? -stride : stride;
  }
  return part;
}

}  // namespace

OperandReader::OperandReader(std::vector<Operand> operands) : operands_(std::move(operands)) {
  for (std::size_t number = 0; number < operands_.size(); ++number) {
    const Operand& operand = operands_[number];
    const std::vector picks(operand.picks.begin(), operand.picks.begin() + axes_before_short_ones(operand));
    auto feed = std::ranges::find_if(feeds_, [&](const Feed& one) {
      return one.input == operand.input.get() && std::ranges::equal(one.windows.front().picks, picks, are_shifted);
    });
    if (feed == feeds_.end()) feed = feeds_.insert(feed, {operand.input.get()});
    auto window = std::ranges::find(feed->windows, picks, &Window::picks);
    if (window == feed->windows.end()) window = feed->windows.insert(window, {picks});
    window->operands.push_back(number);
  }
}

// Values that share a cache line, or nearly, cost no more to read together than one does alone.
std::size_t OperandReader::axes_before_short_ones(const Operand& operand) const {
  constexpr Index most_bytes_an_operand = 64;
  const Input& input = *operand.input;
  const ReadHints& hints = operand.source().hints();
  std::size_t axes = operand.picks.size();
  if (hints.is_column_major || (hints.chunk_span > 0 && hints.chunk_span < input.columns() && axes == 2)) return axes;
  Index room =
      most_bytes_an_operand * std::ranges::count(operands_, operand.input, &Operand::input) / size_of(input.type());
  for (; axes > 1 && !operand.picks[axes - 1].axis && input.shape()[axes - 1] <= room; --axes)
    room /= input.shape()[axes - 1];
  return axes;
}

Index OperandReader::bytes_a_value() const {
  Index bytes = 0;
  for (const Feed& feed : feeds_) {
    const Input& input = *feed.input;
    const auto short_axes = input.shape().begin() + std::ssize(feed.windows.front().picks);
    bytes += std::accumulate(short_axes, input.shape().end(), std::ssize(feed.windows) * size_of(input.type()),
                             std::multiplies());
  }
  return bytes;
}

std::vector<Strided> OperandReader::read(Device& device, const Box& box) const {
  std::vector<Strided> values(operands_.size());
  int slot = 0;
  for (const Feed& feed : feeds_) {
    std::vector<Cover> covers;
    covers.reserve(feed.windows.size());
    for (const Window& window : feed.windows) covers.push_back(cover_of(window.picks, feed.input->shape(), box));
    Cover hull = covers.front();
    for (const Cover& cover : covers) widen(hull, cover);
    const bool is_one_read = size_of_cover(hull) <= std::ssize(covers) * size_of_cover(covers.front());
    Strided fetched;
    for (std::size_t i = 0; i < covers.size(); ++i, ++slot) {
      const Cover& cover = is_one_read ? hull : covers[i];
      if (i == 0 || !is_one_read) fetched = fetch(device, *feed.input, cover, slot);
      for (const std::size_t number : feed.windows[i].operands)
        values[number] = part_of(fetched, cover, operands_[number], box);
    }
  }
  return values;
}

}  // namespace shardrun::expression
