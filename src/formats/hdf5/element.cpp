#include "formats/hdf5/element.hpp"

namespace shardrun::h5 {
namespace {

Handle quadruple_type() {
  Handle type(H5Tcopy(H5T_NATIVE_DOUBLE));
  check(H5Tset_size(type, 16));
  check(H5Tset_precision(type, 128));
  check(H5Tset_fields(type, 127, 112, 15, 0, 112));
  check(H5Tset_ebias(type, 16383));
  return type;
}

// Standard types are read as they lie and swapped by us, on many threads. The library converts the rest.
Element number_of(hid_t stored, Type family) {
  // The library would convert from beyond the end of its buffer.
  if (H5Tget_size(stored) > 16 || H5Tget_precision(stored) > 8 * H5Tget_size(stored))
    throw Failure("it claims an impossible size for its numbers");
  const Type type = sized(family, static_cast<Index>(H5Tget_size(stored)));
  const H5T_order_t order = H5Tget_order(stored);
  Handle standard = native_type(type);
  const bool swapped = order != H5Tget_order(standard);
  if (order == H5T_ORDER_LE || order == H5T_ORDER_BE) check(H5Tset_order(standard, order));
  if (H5Tget_class(stored) == H5T_BITFIELD || H5Tequal(stored, standard) > 0) {
    return {.type = type, .memory_type = Handle(H5Tcopy(stored)), .is_stored_as_read = true, .is_swapped = swapped};
  }
  if (!is_float(type)) return {.type = type, .memory_type = native_type(type)};
  return {.type = Type::f64, .memory_type = quadruple_type(), .is_extended = true};
}

std::optional<Element> array_of(hid_t stored) {
  auto element = element_of(Handle(H5Tget_super(stored)), "");
  if (!element) return {};
  std::vector<hsize_t> extent(check(H5Tget_array_ndims(stored)));
  check(H5Tget_array_dims2(stored, extent.data()));
  const long double count = std::accumulate(extent.begin(), extent.end(), 1.0L, std::multiplies());
  if (count == 0 || count * H5Tget_size(Handle(H5Tget_super(stored))) != H5Tget_size(stored))
    throw Failure("the size of its array type does not match its shape");
  element->trailing_axes.insert(element->trailing_axes.begin(), extent.begin(), extent.end());
  element->memory_type = Handle(H5Tarray_create2(element->memory_type, extent.size(), extent.data()));
  return element;
}

std::optional<Element> member_of(hid_t stored, const std::string& member) {
  const auto members = members_of(stored);
  const auto found = std::ranges::find(members, member);
  if (found == members.end()) return {};
  const auto index = static_cast<unsigned>(found - members.begin());
  auto element = element_of(Handle(H5Tget_member_type(stored, index)), "");
  if (!element) return {};
  Handle record(H5Tcreate(H5T_COMPOUND, H5Tget_size(element->memory_type)));
  check(H5Tinsert(record, member.c_str(), 0, element->memory_type));
  element->memory_type = std::move(record);
  element->offset = static_cast<Index>(H5Tget_member_offset(stored, index));
  if (element->offset + H5Tget_size(Handle(H5Tget_member_type(stored, index))) > H5Tget_size(stored))
    throw Failure("a member reaches beyond the end of its record");
  if (!has_fixed_size(stored)) element->is_stored_as_read = false;
  return element;
}

}  // namespace

std::optional<Element> element_of(hid_t stored_type, const std::string& member) {
  if (!member.empty()) return member_of(stored_type, member);
  const std::size_t size = H5Tget_size(stored_type);
  switch (H5Tget_class(stored_type)) {
    case H5T_FLOAT: return number_of(stored_type, float_family(stored_type));
    case H5T_ARRAY: return array_of(stored_type);
    case H5T_INTEGER:
      if (H5Tget_precision(stored_type) > 64) return {};
      return number_of(stored_type, H5Tget_sign(stored_type) == H5T_SGN_NONE ? Type::u8 : Type::i8);
    case H5T_BITFIELD:
      // PyTables stores bool as the lowest bit of a byte.
      if (size == 1 && H5Tget_precision(stored_type) == 1 && H5Tget_offset(stored_type) == 0)
        return number_of(stored_type, Type::u8);
      if (size > 8 || !std::has_single_bit(size) || H5Tget_precision(stored_type) != 8 * size) return {};
      return number_of(stored_type, Type::u8);
    case H5T_ENUM: {
      auto element = element_of(Handle(H5Tget_super(stored_type)), "");
      if (!element) return {};
      if (element->is_stored_as_read) element->memory_type = Handle(H5Tcopy(stored_type));
      // This is how h5py stores bool.
      if (size == 1 && members_of(stored_type) == std::vector<std::string>{"FALSE", "TRUE"}) {
        element->type = Type::u8;
        element->is_boolean = true;
      }
      return element;
    }
    default: return {};
  }
}

std::vector<std::string> members_of(hid_t stored_type) {
  const H5T_class_t kind = H5Tget_class(stored_type);
  std::vector<std::string> names;
  for (int i = 0; (kind == H5T_COMPOUND || kind == H5T_ENUM) && i < H5Tget_nmembers(stored_type); ++i) {
    char* name = H5Tget_member_name(stored_type, i);
    names.emplace_back(name);
    H5free_memory(name);
  }
  return names;
}

bool has_fixed_size(hid_t stored_type) {
  switch (H5Tget_class(stored_type)) {
    case H5T_VLEN:
    case H5T_REFERENCE: return false;
    case H5T_STRING: return H5Tis_variable_str(stored_type) == 0;
    case H5T_ARRAY: return has_fixed_size(Handle(H5Tget_super(stored_type)));
    case H5T_COMPOUND:
      for (int i = 0; i < H5Tget_nmembers(stored_type); ++i) {
        if (!has_fixed_size(Handle(H5Tget_member_type(stored_type, i)))) return false;
      }
      return true;
    default: return true;
  }
}

bool has_fill_value(hid_t creation) {
  H5D_fill_value_t status{};
  check(H5Pfill_value_defined(creation, &status));
  return status != H5D_FILL_VALUE_UNDEFINED;
}

std::vector<std::byte> fill_value_of(hid_t creation, hid_t memory_type) {
  std::vector<std::byte> value(H5Tget_size(memory_type));
  if (has_fill_value(creation)) check(H5Pget_fill_value(creation, memory_type, value.data()));
  return value;
}

Index narrow_extended(const void* from, Index count, double* to) {
  const auto* wide = static_cast<const Uint128*>(from);
  std::vector<Uint128> round_trip(wide, wide + count);
  const Handle quadruple = quadruple_type();
  check(H5Tconvert(quadruple, H5T_NATIVE_DOUBLE, count, round_trip.data(), nullptr, H5P_DEFAULT));
  std::memcpy(to, round_trip.data(), count * sizeof(double));
  check(H5Tconvert(H5T_NATIVE_DOUBLE, quadruple, count, round_trip.data(), nullptr, H5P_DEFAULT));
  for (Index i = 0; i < count; ++i) {
    if (round_trip[i] != wide[i] && !std::isnan(to[i])) return i;
  }
  return no_index;
}

}  // namespace shardrun::h5
