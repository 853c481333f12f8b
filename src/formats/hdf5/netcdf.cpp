#include "formats/hdf5/netcdf.hpp"

#include "formats/cf_attributes.hpp"

namespace shardrun::h5 {
namespace {

// A reference to an object is the address of its header.
using Reference = hobj_ref_t;

Handle open_referenced(const DataObject& from, Reference reference) {
  return Handle(H5Rdereference2(from.holder().id(), H5P_DEFAULT, H5R_OBJECT, &reference));
}

// The first dimension scale of each axis. A coordinate variable is its own.
std::vector<std::optional<Reference>> scales_of(const DataObject& object) {
  std::vector<std::optional<Reference>> scales(object.extent.size());
  if (scales.empty()) return scales;
  if (object.attributes.text("CLASS") == "DIMENSION_SCALE") scales.front() = object.place.address;
  if (!object.attributes.has("DIMENSION_LIST")) return scales;
  const Handle attribute = object.attributes.open("DIMENSION_LIST");
  // Tools that copy attributes blindly leave other things under this name.
  if (H5Tget_class(Handle(H5Aget_type(attribute))) != H5T_VLEN || count_in(attribute) != std::ssize(scales))
    return scales;
  std::vector<hvl_t> lists(scales.size());
  check(H5Aread(attribute, Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), lists.data()));
  for (std::size_t axis = 0; axis < lists.size(); ++axis) {
    if (lists[axis].len > 0) scales[axis] = *static_cast<const Reference*>(lists[axis].p);
    H5free_memory(lists[axis].p);
  }
  return scales;
}

struct Attachment {
  Reference dataset;
  int axis;
};

std::vector<Attachment> attachments_of(hid_t scale) {
  if (check(H5Aexists(scale, "REFERENCE_LIST")) == 0) return {};
  const Handle attribute(H5Aopen(scale, "REFERENCE_LIST", H5P_DEFAULT));
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(Attachment)));
  check(H5Tinsert(type, "dataset", offsetof(Attachment, dataset), H5T_STD_REF_OBJ));
  check(H5Tinsert(type, "dimension", offsetof(Attachment, axis), H5T_NATIVE_INT));
  std::vector<Attachment> attachments(count_in(attribute));
  if (!attachments.empty()) check(H5Aread(attribute, type, attachments.data()));
  return attachments;
}

// A file may have hundreds of variables, and opening one takes fifty times as long as reading its header.
Shape extent_at(const DataObject& from, Reference reference) {
  const FormatReader& format = from.holder().format();
  const auto dataspace = format.find_message(static_cast<Index>(reference), {MessageKind::dataspace});
  if (dataspace && !dataspace->is_shared) return format.extent_in(*dataspace);
  return shape_of(Handle(H5Dget_space(open_referenced(from, reference))));
}

// References lead nowhere once a tool has copied or deleted objects without mending them. netCDF does not read such a
// file at all, so what is left of it is taken as plain HDF5.
template <class Action>
void unless_dangling(Action action) {
  try {
    action();
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch)
  }
}

Index length_of_dimension(const DataObject& variable, Reference reference) {
  const Handle scale = open_referenced(variable, reference);
  const Handle space(H5Dget_space(scale));
  if (rows_of(largest_shape_of(space)) != no_index) return 0;
  Index length = rows_of(shape_of(space));
  for (const Attachment& attached : attachments_of(scale)) {
    unless_dangling([&] {
      const Shape extent = extent_at(variable, attached.dataset);
      if (attached.axis >= 0 && attached.axis < std::ssize(extent)) length = std::max(length, extent[attached.axis]);
    });
  }
  return length;
}

bool has_netcdf_marks(const AttributeSet& attributes) {
  return attributes.has("_Netcdf4Coordinates") || attributes.has("_Netcdf4Dimid") || is_bare_dimension(attributes);
}

// netCDF makes its default the data set's own fill value, in every version.
bool is_filled_with_default(const Located& located) {
  const auto usual = netcdf_default_fill(located.element.type);
  if (!usual || located.virtual_header || !located.member.empty() || located.element.count() != 1) return false;
  if (!located.may_have_own_fill_value()) return false;
  const Handle creation(H5Dget_create_plist(located.dataset));
  H5D_fill_value_t status{};
  check(H5Pfill_value_defined(creation, &status));
  long double fill = 0;
  return status == H5D_FILL_VALUE_USER_DEFINED && H5Pget_fill_value(creation, H5T_NATIVE_LDOUBLE, &fill) >= 0 &&
         fill == *usual;
}

// The scale's name, and its path if it has values and lies in the object's group or above it, as netCDF's do. To find
// any other path, the library would search the whole file.
StoredAxis axis_with_scale(const DataObject& object, Reference scale) {
  const Handle opened = open_referenced(object, scale);
  const AttributeSet attributes(opened);
  const bool has_values = !is_bare_dimension(attributes);
  const std::string folders = object.place.group_path + '/';
  std::size_t end = 0;
  for (const auto& group : object.place.groups) {
    end = folders.find('/', end) + 1;
    for (const Link& link : links_in(*group)) {
      if (link.type == H5L_TYPE_HARD && link.address == static_cast<Index>(scale))
        return {link.name, has_values ? folders.substr(0, end) + link.name : ""};
    }
  }
  return {has_values ? attributes.text("NAME") : "", ""};
}

}  // namespace

bool is_bare_dimension(const AttributeSet& attributes) {
  return attributes.text("NAME").starts_with("This is a netCDF dimension but not a netCDF variable");
}

// Each release of netCDF has added marks, and the first ones left hardly any.
bool is_netcdf_variable(const Located& located, const AttributeSet& root) {
  // An output of shardrun has netCDF's dimensions, but any value in it that is missing is declared so.
  if (root.has("format_version") && root.has("program_version") && !root.has("_NCProperties")) return false;
  if (has_netcdf_marks(located.attributes) || root.has("_NCProperties") || root.has("_nc3_strict")) return true;
  bool has_scales = false;
  bool has_marked_scale = false;
  unless_dangling([&] {
    for (const auto& scale : scales_of(located)) {
      if (!scale) continue;
      has_scales = true;
      has_marked_scale |= has_netcdf_marks(AttributeSet(open_referenced(located, *scale)));
    }
  });
  if (has_marked_scale) return true;
  // Anyone may choose the largest unsigned integer as a fill value, but the other defaults are netCDF's alone.
  const bool is_telling = has_scales || located.element.type < Type::u8 || located.element.type >= Type::u64;
  return is_telling && is_filled_with_default(located);
}

Shape netcdf_extent_of(const Located& variable) {
  Shape extent = variable.extent;
  if (variable.virtual_header) return extent;
  const Shape largest = largest_shape_of(Handle(H5Dget_space(variable.dataset)));
  if (std::ranges::count(largest, no_index) == 0) return extent;
  unless_dangling([&] {
    const auto scales = scales_of(variable);
    for (std::size_t axis = 0; axis < extent.size(); ++axis) {
      if (scales[axis] && largest[axis] == no_index)
        extent[axis] = std::max(extent[axis], length_of_dimension(variable, *scales[axis]));
    }
  });
  return extent;
}

std::vector<StoredAxis> axes_of(const DataObject& object) {
  std::vector<StoredAxis> axes(object.extent.size());
  unless_dangling([&] {
    const auto scales = scales_of(object);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (scales[axis]) axes[axis] = axis_with_scale(object, *scales[axis]);
    }
  });
  const std::vector<std::string> labels = object.attributes.texts("DIMENSION_LABELS");
  for (std::size_t axis = 0; axis < std::min(axes.size(), labels.size()); ++axis) {
    if (!labels[axis].empty()) axes[axis].name = labels[axis];
  }
  return axes;
}

}  // namespace shardrun::h5
