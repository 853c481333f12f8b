#include "formats/text/type_choice.hpp"

#include "formats/text/refusal.hpp"

namespace shardrun::importing {
namespace {

std::optional<Fault::Kind> refusal_of(Cell cell, Type type, bool has_fill) {
  std::uint64_t value = 0;
  std::int64_t fault = no_index;
  cell.put({&value, &fault, type, has_fill}, 0);
  const auto found = Fault::unpack(fault);
  return found ? std::optional(found->kind) : std::nullopt;
}

}  // namespace

Cell TypeChoice::admit(Cell cell, std::string_view plain, const Place& place) {
  if (cell.kind == Cell::missing) {
    admit_missing();
    return cell;
  }
  if (cell.kind == Cell::too_large) throw place.error(describe_refusal(Fault::overflow, dtype_.value_or(Type::f64)));
  has_nan_ |= cell.kind == Cell::real && std::isnan(cell.as_real());
  if (dtype_) {
    cell = prepare_for(*dtype_, cell, plain);
    if (const auto kind = refusal_of(cell, *dtype_, false)) throw place.error(describe_refusal(*kind, *dtype_));
    if (!is_float(*dtype_)) watch_for_fill(cell, *dtype_, place);
    return cell;
  }
  needs_float_ |= !cell.is_integer();
  needs_sign_ |= cell.kind == Cell::negative && cell.bits != 0;
  if (cell.kind != Cell::real && !inexact_ && !fits_float64(cell, plain)) {
    inexact_ = place.error(
        "is an integer that float64 cannot hold exactly, and no integer type holds all the cells; "
        "import its column alone with --columns, or round it with --dtype float64");
  }
  if (cell.is_integer() && cell.bits >> 63 != 0) {
    const Type type = cell.kind == Cell::positive ? Type::u64 : Type::i64;
    needs_unsigned_ |= type == Type::u64;
    needs_float_ |= refusal_of(cell, type, false).has_value();
    watch_for_fill(cell, type, place);
  }
  return cell;
}

void TypeChoice::watch_for_fill(Cell cell, Type type, const Place& place) {
  if (equals_fill_ || !refusal_of(cell, type, true)) return;
  equals_fill_ = place.error(describe_refusal(Fault::overflow, type) +
                             " beside the _FillValue of the missing values; choose another --dtype");
}

Type TypeChoice::finish() const {
  const bool is_real = needs_float_ || (needs_sign_ && needs_unsigned_);
  if (is_real && inexact_) throw Error(*inexact_);
  if (is_real) return Type::f64;
  if (has_missing_ && equals_fill_) throw Error(*equals_fill_);
  return dtype_.value_or(needs_unsigned_ ? Type::u64 : Type::i64);
}

}  // namespace shardrun::importing
