#include "array/delivery.hpp"

#include "core/error.hpp"
#include "core/strided_copy.hpp"
#include "kernels/buffer.hpp"
#include "kernels/cpu/simd.hpp"
#include "kernels/output.hpp"

namespace shardrun {
namespace {

// The offset of the first NaN that is not a missing value, or no_index.
template <class T>
Index find_nan(const void* values, Index count, Missing missing) {
  using Word = Bits<T>;
  const auto* words = static_cast<const Word*>(values);
  const auto absent = static_cast<Word>(missing.bits);
  // Without a branch, so that it is vectorised.
  const auto is_stray = [=](Word word) { return is_nan_word<T>(word) & (word != absent); };
  Word any = 0;
  cpu::with_simd([&](auto) {
    Word found = 0;
    for (Index i = 0; i < count; ++i) found |= is_stray(words[i]) ? 1 : 0;
    any = found;
  });
  return any == 0 ? no_index : std::find_if(words, words + count, is_stray) - words;
}

// Converts `count` values that lie some elements apart. Returns the number of the first that cannot take the form.
template <class From, class To>
Index convert(const From* from, Index from_step, To* to, Index to_step, Index count, Missing missing, const Form form) {
  for (Index i = 0; i < count; ++i) {
    const From value = from[i * from_step];
    auto result = static_cast<To>(static_cast<Arithmetic<From>>(value));  // NOLINT(bugprone-signed-char-misuse)
    if (missing.is(value)) {
      result = form.missing.value<To>();
    } else if constexpr (is_float_v<From>) {
      if (is_nan(value) && form.refuses_nan) return i;
      result = is_nan(value) ? fill_value<To>() : result;
    } else if constexpr (sizeof(From) == 8) {
      if (static_cast<long double>(result) != static_cast<long double>(value) || form.missing.is(result)) return i;
    }
    to[i * to_step] = result;
  }
  return no_index;
}

class Delivery {
 public:
  Delivery(const StoredMatrix& matrix, const Form& form) : matrix_(matrix), form_(form), width_(matrix.columns) {}

  void deliver(Range rows, std::span<const ColumnRun> runs, StridedView destination) {
    // Gaps in chunks that are narrower than the rows could hold chunks that nobody needs.
    const Index span = matrix_.chunk_span;
    const bool gaps_are_cheap = span == 0 || span >= width_;
    const Index cheap_gap = gaps_are_cheap ? cheap_gap_bytes / size_of(matrix_.packing.stored_type()) : 0;
    while (!runs.empty()) {
      Range hull = runs.front().columns;
      std::size_t count = 1;
      for (; count < runs.size() && runs[count].columns.begin <= hull.end + cheap_gap; ++count)
        hull.end = std::max(hull.end, runs[count].columns.end);
      // Rows that are read whole come in one read, not one each.
      if (rows.size() > 1 && width_ - hull.size() <= std::min(cheap_gap, 4 * hull.size() + 256)) hull = {0, width_};
      if (count == 1 && goes_straight(rows, hull, runs.front(), destination)) {
        read_in_place(region_of(rows, hull), destination.from(0, runs.front().place, form_.type).first);
      } else {
        deliver_through_buffer(rows, hull, runs.first(count), destination);
      }
      runs = runs.subspan(count);
    }
  }

 private:
  Region region_of(Range rows, Range columns) const {
    return {rows.begin * width_ + columns.begin, rows.size(), columns.size(), width_};
  }

  Error nan_error(Index element) const {
    return bad_input("{} is NaN; --nan skip treats it as missing", matrix_.describe(element));
  }

  bool has_form() const { return matrix_.packing.type() == form_.type && matrix_.packing.missing() == form_.missing; }

  bool goes_straight(Range rows, Range hull, const ColumnRun& run, StridedView destination) const {
    return has_form() && hull.size() == run.columns.size() && (hull.size() == 1 || destination.column_step == 1) &&
           (rows.size() == 1 || destination.row_step == hull.size());
  }

  void read_in_place(const Region& region, void* to) const {
    matrix_.read(region, to);
    if (const Index at = first_refused(form_, to, region.size()); at != no_index) throw nan_error(region.element(at));
  }

  void deliver_through_buffer(Range rows, Range hull, std::span<const ColumnRun> runs, StridedView destination) {
    if (buffer_.bytes() == 0) buffer_ = Buffer::host(8 * piece_values);
    // A transposition needs enough rows at once to fill the cache lines that it writes.
    const Index least_rows = destination.column_step == 1 ? 1 : std::min<Index>(rows.size(), 16);
    const Index width = piece_values / std::max<Index>(least_rows, 1);
    const Index step = std::max<Index>(piece_values / std::min(hull.size(), width), 1);
    for (Index i = 0; i < rows.pieces(step); ++i) {
      for (Index j = 0; j < hull.pieces(width); ++j) {
        const Range columns = hull.piece(j, width);
        const Region region = region_of(rows.piece(i, step), columns);
        matrix_.read(region, buffer_.data());
        const bool is_ready = has_form() && first_refused(form_, buffer_.data(), region.size()) == no_index;
        for (const ColumnRun& run : runs) {
          const Range both = run.columns.overlap(columns);
          if (both.size() == 0) continue;
          const Range wanted = both.shifted(-columns.begin);
          const StridedView to = destination.from(i * step, run.place + both.begin - run.columns.begin, form_.type);
          is_ready ? copy(region, wanted, to) : spread(region, wanted, to);
        }
      }
    }
  }

  // Copies some columns of the buffer to their places.
  void copy(const Region& region, Range columns, StridedView destination) const {
    const Index bytes = size_of(form_.type);
    StridedCopy block{columns.begin * bytes, destination.first, bytes};
    block.repeat({columns.size(), bytes, destination.column_step * bytes});
    block.repeat({region.rows, region.columns * bytes, destination.row_step * bytes});
    block.copy_from(buffer_.data());
  }

  // The same with a conversion, in loops along the longer side.
  void spread(const Region& region, Range columns, StridedView destination) const {
    const bool down =
        columns.size() < std::min<Index>(region.rows, 16) || (destination.row_step == 1 && region.rows >= 16);
    const StridedView along = down ? destination.transposed() : destination;
    const Index line_step = down ? 1 : region.columns;
    const Index value_step = down ? region.columns : 1;
    with_type(matrix_.packing.type(), [&]<class From>(From) {
      with_type(form_.type, [&]<class To>(To) {
        if constexpr (sizeof(To) >= sizeof(From) && (is_float_v<To> || !is_float_v<From>)) {
          for (Index line = 0; line < (down ? columns.size() : region.rows); ++line) {
            const Index first = columns.begin + line * line_step;
            const Index at = convert(buffer_.data<From>() + first, value_step,
                                     reinterpret_cast<To*>(along.first) + line * along.row_step, along.column_step,
                                     down ? region.rows : columns.size(), matrix_.packing.missing(), form_);
            if (at != no_index) throw refusal(region.element(first + at * value_step));
          }
        }
      });
    });
  }

  Error refusal(Index element) const {
    if (is_float(matrix_.packing.type())) return nan_error(element);
    return bad_input("{} cannot hold the value of {} {}", name_of(form_.type), matrix_.describe(element),
                     is_float(form_.type) ? "exactly" : "beside the mark for missing values");
  }

  const StoredMatrix& matrix_;
  const Form& form_;
  Index width_;
  Buffer buffer_;
};

}  // namespace

Index first_refused(const Form& form, const void* values, Index count) {
  return with_type(form.type, [&]<class T>(T) {
    if constexpr (is_float_v<T>) {
      if (form.refuses_nan) return find_nan<T>(values, count, form.missing);
    }
    return no_index;
  });
}

void deliver(const StoredMatrix& matrix, Range rows, std::span<const ColumnRun> runs, const Form& form,
             StridedView destination) {
  Delivery(matrix, form).deliver(rows, runs, destination);
}

}  // namespace shardrun
