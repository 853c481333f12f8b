#include "formats/parquet/arrow/assembly.hpp"

#include <fmt/ranges.h>

#include <span>

#include "core/box.hpp"
#include "formats/parquet/arrow/pages.hpp"
#include "storage/failure.hpp"

namespace shardrun::parquet {
namespace {

using Levels = std::span<const std::int16_t>;

// How many nested lists hold an entry of this definition level.
Index depth_of(const Column& column, Index definition) {
  return std::count(column.is_repeated.begin(), column.is_repeated.begin() + definition, true);
}

// For one batch. A count as narrow as the levels is vectorised best.
template <class Predicate>
Index count_levels(Levels levels, Predicate predicate) {
  std::uint16_t count = 0;
  for (const std::int16_t level : levels) count += predicate(level) ? 1 : 0;
  return count;
}

class Assembler {
 public:
  Assembler(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
            const Destination& to)
      : column_(column),
        chunk_(chunk),
        to_(to),
        entries_(read, column, chunk, start.offset),
        element_(start.element),
        value_bytes_(size_of(column.type)),
        defined_(static_cast<std::int16_t>(column.is_repeated.size())),
        strides_(dense_strides(column.shape)) {
    for (least_of_element_ = defined_; least_of_element_ > 0 && !column.is_repeated[least_of_element_ - 1];)
      --least_of_element_;
  }

  void run(const Decoder::PageVisitor& visit) {
    const Index end = std::min(to_.elements.end, chunk_.elements.end);
    while (element_ < end) {
      if (entries_.left_in_page() == 0) {
        if (!entries_.next_page()) throw miscount("fewer");
        if (!visit({entries_.page_offset(), element_})) return;
      }
      const Index ahead = (element_ < to_.elements.begin ? std::min(to_.elements.begin, end) : end) - element_;
      take_batch(std::min({entries_.left_in_page(), ahead, EntryReader::most_entries}));
    }
    if (element_ < chunk_.elements.end) return;
    const bool may_go_on = strides_.size() > 1 && entries_.left_in_page() == 0;
    if (element_ > chunk_.elements.end || entries_.left_in_page() > 0 || (may_go_on && entries_.next_page()))
      throw miscount("more");
  }

 private:
  Failure ragged(Index element) const {
    return Failure(fmt::format("its lists are ragged: row {} does not have the length {} of the first",
                               element / strides_.front(), fmt::join(std::span(column_.shape).subspan(1), " x ")));
  }

  Failure miscount(std::string_view more_or_fewer) const {
    const bool is_last_list = strides_.size() > 1 && !chunk_.has_entry_per_element();
    if (is_last_list) return ragged(std::min(element_, chunk_.elements.end - 1));
    return Failure(fmt::format("its pages hold {} values than its footer says", more_or_fewer));
  }

  void take_batch(Index count) {
    const bool is_wanted = to_.elements.contains(element_);
    const Index place = element_ - to_.elements.begin;
    std::byte* values = is_wanted ? to_.values + place * value_bytes_ : packed_.data();
    const Index value_count = entries_.read(count, values);
    const Levels definitions(entries_.definitions(), count);
    const Levels repetitions(entries_.repetitions(), count);
    if (value_count == count) {
      check_list_starts(repetitions);
      if (is_wanted && to_.is_null != nullptr) std::memset(to_.is_null + place, 0, count);
      element_ += count;
      return;
    }
    if (is_wanted) std::memcpy(packed_.data(), values, value_count * value_bytes_);
    next_value_ = 0;
    const auto is_list = [least = least_of_element_](std::int16_t level) { return level < least; };
    const bool has_null_lists = count_levels(definitions, is_list) > 0;
    for (Index first = 0; first < count;) {
      const Levels rest = definitions.subspan(first);
      const Index run = has_null_lists ? std::ranges::find_if(rest, is_list) - rest.begin() : count;
      check_list_starts(repetitions.subspan(first, std::max<Index>(run, 1)));
      run > 0 ? take_elements(definitions.subspan(first, run)) : take_null_list(definitions[first]);
      first += std::max<Index>(run, 1);
    }
    if (!column_.may_have_nulls) throw Failure("it has nulls, though its footer counts none");
  }

  // A level of r or less starts a list along axis r + 1, which must happen exactly at the multiples of its size.
  void check_list_starts(Levels repetitions) const {
    const Index count = std::ssize(repetitions);
    for (std::int16_t level = 0; level + 1 < std::ssize(strides_); ++level) {
      const Index stride = strides_[level];
      Index starts = count_levels(repetitions, [level](std::int16_t found) { return found <= level; });
      bool is_regular = true;
      for (Index i = round_up(element_, stride) - element_; i < count; i += stride, --starts)
        is_regular &= repetitions[i] <= level;
      if (is_regular && starts == 0) continue;
      Index i = 0;
      while ((repetitions[i] <= level) == ((element_ + i) % stride == 0)) ++i;
      throw ragged(element_ + i - 1);
    }
  }

  // Each of these entries is one element, which may be null.
  void take_elements(Levels definitions) {
    const Range own{element_, element_ + std::ssize(definitions)};
    const Range wanted = own.overlap(to_.elements);
    element_ = own.end;
    const auto is_value = [defined = defined_](std::int16_t level) { return level == defined; };
    const Index first_value = std::exchange(next_value_, next_value_ + count_levels(definitions, is_value));
    if (wanted.size() == 0 || to_.is_null == nullptr) return;
    const Levels levels = definitions.subspan(wanted.begin - own.begin, wanted.size());
    const Index place = wanted.begin - to_.elements.begin;
    const Index skipped = count_levels(definitions.first(wanted.begin - own.begin), is_value);
    with_type(column_.type, [&]<class T>(T) {
      const auto* from = reinterpret_cast<const Bits<T>*>(packed_.data()) + first_value + skipped;
      auto* values = reinterpret_cast<Bits<T>*>(to_.values) + place;
      // Without a branch, since nulls often come at random.
      for (const std::int16_t level : levels) {
        const Bits<T> step = is_value(level) ? 1 : 0;
        *values++ = *from & -step;
        from += step;
      }
    });
    std::ranges::transform(levels, to_.is_null + place,
                           [=](std::int16_t level) { return std::byte{!is_value(level)}; });
  }

  void take_null_list(std::int16_t definition) {
    if (definition < 0) throw Failure("its definition levels are damaged");
    const Index size = strides_[depth_of(column_, definition)];
    const bool is_empty = column_.is_repeated[definition];
    if (is_empty && element_ == 0) throw Failure("its lists are ragged: row 0 has an empty one");
    if (is_empty || element_ % size != 0) throw ragged(element_);
    const Range wanted = Range{element_, element_ + size}.overlap(to_.elements).shifted(-to_.elements.begin);
    element_ += size;
    if (wanted.size() == 0 || to_.is_null == nullptr) return;
    std::memset(to_.values + wanted.begin * value_bytes_, 0, wanted.size() * value_bytes_);
    std::memset(to_.is_null + wanted.begin, 1, wanted.size());
  }

  const Column& column_;
  const ColumnChunk& chunk_;
  const Destination& to_;
  EntryReader entries_;
  Index element_;
  Index value_bytes_;
  std::int16_t defined_;           // the definition level of a value
  std::int16_t least_of_element_;  // an entry below this level is a list that is null or empty
  Shape strides_;                  // the elements in one step along each axis
  alignas(8) std::array<std::byte, 8 * (EntryReader::most_entries + 1)> packed_{};
  Index next_value_ = 0;
};

// Calls visit(definition level, repetition level) for each entry of the chunk, until it returns false.
template <class Visit>
void for_each_entry(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, Visit visit) {
  EntryReader entries(read, column, chunk, chunk.bytes.begin);
  std::vector<std::uint64_t> values(EntryReader::most_entries);
  while (entries.left_in_page() > 0 || entries.next_page()) {
    const Index count = std::min(entries.left_in_page(), EntryReader::most_entries);
    entries.read(count, values.data());
    for (Index i = 0; i < count; ++i) {
      if (!visit(entries.definitions()[i], entries.repetitions()[i])) return;
    }
  }
}

}  // namespace

void measure_lists(const ReadBytes& read, Column& column) {
  const std::span<Index> lengths = std::span(column.shape).subspan(1);
  const auto is_unknown = [&] { return std::ranges::find(lengths, 0) != lengths.end(); };
  Shape counts(lengths.size());  // of the items so far in the open list at each depth
  const auto close_lists = [&](std::size_t first) {
    for (std::size_t axis = first; axis < lengths.size(); ++axis) {
      const Index count = std::exchange(counts[axis], 0);
      if (lengths[axis] == 0) lengths[axis] = count;
    }
  };
  for (const ColumnChunk& chunk : column.chunks) {
    if (!is_unknown()) return;
    for_each_entry(read, column, chunk, [&](Index definition, Index repetition) {
      close_lists(repetition);
      const Index depth = depth_of(column, std::clamp<Index>(definition, 0, std::ssize(column.is_repeated)));
      for (Index axis = std::max<Index>(repetition - 1, 0); axis < depth; ++axis) ++counts[axis];
      return is_unknown();
    });
    close_lists(0);
  }
  if (is_unknown() && !column.chunks.empty()) throw Failure("its lists are all null or empty, so they have no length");
}

void assemble(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
              const Destination& to, const Decoder::PageVisitor& visit) {
  Assembler(read, column, chunk, start, to).run(visit);
}

void walk_pages(const ReadBytes& read, const Column& column, const ColumnChunk& chunk, PageStart start,
                const Decoder::PageVisitor& visit) {
  if (chunk.has_entry_per_element()) return walk_headers(read, column, chunk, start, visit);
  assemble(read, column, chunk, start, {.elements = {chunk.elements.end, chunk.elements.end}}, visit);
}

}  // namespace shardrun::parquet
