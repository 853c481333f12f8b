#include "binding/arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

namespace shardrun::python {
namespace {

using Code = nb::dlpack::dtype_code;
using Tensor = nb::ndarray<nb::ro>;

struct ElementType {
  std::string_view name;
  Code code;
  std::uint8_t bits;

  nb::dlpack::dtype for_dlpack() const { return {static_cast<std::uint8_t>(code), bits, 1}; }
};

// In the order of Dtype.
constexpr std::array<ElementType, 12> element_types{{{"int8", Code::Int, 8},
                                                     {"int16", Code::Int, 16},
                                                     {"int32", Code::Int, 32},
                                                     {"int64", Code::Int, 64},
                                                     {"uint8", Code::UInt, 8},
                                                     {"uint16", Code::UInt, 16},
                                                     {"uint32", Code::UInt, 32},
                                                     {"uint64", Code::UInt, 64},
                                                     {"float16", Code::Float, 16},
                                                     {"float32", Code::Float, 32},
                                                     {"float64", Code::Float, 64},
                                                     {"bfloat16", Code::Bfloat, 16}}};
constexpr ElementType boolean_type{"bool", Code::Bool, 8};

const ElementType& type_of(Dtype dtype) { return element_types.at(static_cast<std::size_t>(dtype)); }

template <class Test>
void choose_type(ArrayView& view, Test is_wanted) {
  view.is_boolean = is_wanted(boolean_type);
  const auto* found = std::ranges::find_if(element_types, is_wanted);
  if (!view.is_boolean && found == element_types.end())
    throw BadInput("an array must hold booleans, integers, or real numbers of 16, 32 or 64 bits");
  view.dtype = view.is_boolean ? Dtype::uint8 : static_cast<Dtype>(found - element_types.begin());
}

// Unlike DLPack, the buffer protocol counts strides in bytes, as a field of a structured array needs. It has no format
// for bfloat16, so the type comes by its name.
View view_of_buffer(nb::handle values, std::string_view type) {
  auto exported = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(values.ptr(), exported.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::shared_ptr<Py_buffer> buffer(exported.release(), [](Py_buffer* held) {
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(held);
    delete held;
  });
  View made{.view = {.data = buffer->buf,
                     .shape = {buffer->shape, buffer->shape + buffer->ndim},
                     .strides = {buffer->strides, buffer->strides + buffer->ndim}},
            .owners = {buffer}};
  choose_type(made.view,
              [&](const ElementType& each) { return each.name == type && each.bits == 8 * buffer->itemsize; });
  return made;
}

View view_of_tensor(const Tensor& tensor) {
  View made{.view = {.data = tensor.data()}, .owners = {std::make_shared<Tensor>(tensor)}};
  choose_type(made.view, [&](const ElementType& each) { return each.for_dlpack() == tensor.dtype(); });
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    made.view.shape.push_back(static_cast<std::int64_t>(tensor.shape(axis)));
    made.view.strides.push_back(tensor.stride(axis) * static_cast<std::int64_t>(tensor.itemsize()));
  }
  const int device = tensor.device_type();
  if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value) {
    made.view.gpu = tensor.device_id();
  } else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    throw BadInput("an array must be in host memory or on a CUDA GPU");
  }
  return made;
}

// The memory of values that must be in row-major order without gaps.
std::shared_ptr<void> dense_memory(const View& values) {
  const ArrayView& view = values.view;
  std::int64_t step = type_of(view.dtype).bits / 8;
  for (std::size_t axis = view.shape.size(); axis-- > 0 && step > 0; step *= view.shape[axis]) {
    if (view.shape[axis] > 1 && view.strides[axis] != step) throw BadInput("the array must be contiguous");
  }
  return {values.owners.front(), const_cast<void*>(view.data)};
}

void set_mask(View& values, const View& mask) {
  if (mask.view.dtype != Dtype::uint8 || mask.view.shape != values.view.shape || mask.view.gpu != values.view.gpu)
    throw BadInput("a mask must hold one boolean for each value");
  values.view.mask = static_cast<const std::uint8_t*>(mask.view.data);
  values.view.mask_strides = mask.view.strides;
  values.owners.push_back(mask.owners.front());
}

using Axes = std::vector<std::size_t>;
using Texts = std::map<std::string, std::string>;

AxisCoordinate coordinate_over(const ArrayView& view, const Axes& axes, const View& positions, const std::string& units,
                               const std::string& calendar, const Texts& attributes) {
  std::vector<std::int64_t> shape;
  for (const std::size_t axis : axes) shape.push_back(view.shape.at(axis));
  if (positions.view.shape != shape || positions.view.gpu != on_host)
    throw BadInput("a coordinate must hold one number for each index of its axes, in host memory");
  return {.data = dense_memory(positions),
          .dtype = positions.view.dtype,
          .units = units,
          .calendar = calendar,
          .attributes = attributes};
}

AxisCoordinate& coordinate_at(ArrayView& view, std::size_t axis) {
  view.coordinates.resize(view.shape.size());
  return view.coordinates.at(axis);
}

void set_coordinate(View& values, std::size_t axis, const View& positions, const std::string& units,
                    const std::string& calendar, const Texts& attributes) {
  coordinate_at(values.view, axis) = coordinate_over(values.view, {axis}, positions, units, calendar, attributes);
}

void set_labels(View& values, std::size_t axis, const std::vector<nb::bytes>& labels) {
  std::vector<std::string>& texts = coordinate_at(values.view, axis).labels;
  for (const nb::bytes& label : labels) texts.emplace_back(label.c_str(), label.size());
}

void add_auxiliary(View& values, const std::string& name, const Axes& axes, const View& positions,
                   const std::string& units, const std::string& calendar, const Texts& attributes,
                   const std::vector<std::variant<std::int64_t, std::uint64_t, double>>& missing) {
  AuxiliaryCoordinate added{name, axes, coordinate_over(values.view, axes, positions, units, calendar, attributes)};
  for (const auto& each : missing) std::visit([&](auto number) { added.missing.push_back(number); }, each);
  values.view.auxiliaries.push_back(std::move(added));
}

Array array_of(const View& values, std::optional<std::uint64_t> fill_bits, std::int64_t first_row,
               std::int64_t all_rows) {
  const ArrayView& view = values.view;
  return {.data = dense_memory(values),
          .dtype = view.dtype,
          .shape = view.shape,
          .gpu = view.gpu,
          .first_row = first_row,
          .all_rows = all_rows,
          .fill_bits = fill_bits,
          .dimension_names = view.dimension_names,
          .units = view.units,
          .coordinates = view.coordinates,
          .auxiliaries = view.auxiliaries};
}

template <class Framework>
nb::object export_as(const Array& array, Dtype dtype) {
  // Some frameworks refuse a null address even where there are no values.
  alignas(64) static std::byte nothing;
  auto share = std::make_unique<std::shared_ptr<void>>(array.data);
  const nb::capsule owner(share.get(), [](void* held) noexcept { delete static_cast<std::shared_ptr<void>*>(held); });
  void* data = share.release()->get();
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  const bool is_on_host = array.gpu == on_host;
  return nb::ndarray<Framework>(data == nullptr && is_on_host ? &nothing : data, shape.size(), shape.data(), owner,
                                nullptr, type_of(dtype).for_dlpack(),
                                is_on_host ? nb::device::cpu::value : nb::device::cuda::value, std::max(array.gpu, 0))
      .cast();
}

// NumPy has no bfloat16 of its own, so it gets the bits.
nb::object as_numpy(const Array& array) {
  if (array.gpu != on_host) throw BadInput("the array is on a GPU");
  return export_as<nb::numpy>(array, array.dtype == Dtype::bfloat16 ? Dtype::uint16 : array.dtype);
}

// A single float64 or int64 on the host that is not missing, or else None. It takes far less time than an array.
nb::object plain_number(const Array& array) {
  if (!array.shape.empty() || array.gpu != on_host) return nb::none();
  if (array.dtype == Dtype::float64) return nb::float_(array.values<double>().front());
  if (array.dtype != Dtype::int64) return nb::none();
  const std::int64_t number = array.values<std::int64_t>().front();
  return array.fill_bits == static_cast<std::uint64_t>(number) ? nb::none() : nb::object(nb::int_(number));
}

// Each has its name if it is an auxiliary one, and an array of numbers or a list of labels. Those need not be UTF-8.
nb::list coordinates_of(const Array& array) {
  nb::list found;
  const auto add = [&](const std::string& name, const Axes& axes, const AxisCoordinate& each) {
    if (!each.data && each.labels.empty()) return;
    Array numbers{.data = std::const_pointer_cast<void>(each.data), .dtype = each.dtype};
    for (const std::size_t axis : axes) numbers.shape.push_back(array.shape[axis]);
    nb::list labels;
    for (const std::string& label : each.labels) labels.append(nb::bytes(label.data(), label.size()));
    found.append(nb::make_tuple(name, axes, each.data ? nb::cast(numbers) : nb::object(labels), each.units,
                                each.calendar, each.attributes));
  };
  for (std::size_t axis = 0; axis < array.coordinates.size(); ++axis) add("", {axis}, array.coordinates[axis]);
  for (const AuxiliaryCoordinate& each : array.auxiliaries) add(each.name, each.axes, each.positions);
  return found;
}

}  // namespace

void bind_arrays(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<View>(module, "View")
      .def_static("of_buffer", view_of_buffer)
      .def_static("of_capsule", view_of_tensor)
      .def_prop_ro("gpu", [](const View& self) { return self.view.gpu; })
      .def("set_mask", set_mask)
      .def("set_coordinate", set_coordinate)
      .def("set_labels", set_labels)
      .def("add_auxiliary", add_auxiliary)
      .def("set_names",
           [](View& self, const std::string& name, const std::vector<std::string>& dimensions,
              const std::string& units) {
             self.view.name = name;
             self.view.dimension_names = dimensions;
             self.view.units = units;
           })
      .def("treat_nan_as_missing", [](View& self) { self.view.nan_is_missing = true; })
      .def("as_array", array_of, "fill_bits"_a.none(), "first_row"_a, "all_rows"_a);

  nb::class_<Array>(module, "Array")
      .def_prop_ro("dtype", [](const Array& self) { return type_of(self.dtype).name; })
      .def_ro("shape", &Array::shape)
      .def_ro("gpu", &Array::gpu)
      .def_ro("fill_bits", &Array::fill_bits)
      .def_ro("first_row", &Array::first_row)
      .def_ro("all_rows", &Array::all_rows)
      .def_ro("dimensions", &Array::dimension_names)
      .def_ro("units", &Array::units)
      .def("coordinates", coordinates_of)
      .def("number", plain_number)
      .def("numpy", as_numpy)
      .def("dlpack", [](const Array& self) { return export_as<nb::array_api>(self, self.dtype); });
}

}  // namespace shardrun::python
