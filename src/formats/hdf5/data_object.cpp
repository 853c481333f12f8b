#include "formats/hdf5/data_object.hpp"

#include "formats/hdf5/element.hpp"

namespace shardrun::h5 {
namespace {

// Decoded chunks are kept by ChunkCache, so the library's own cache is turned off.
hid_t make_dataset_access(const char* raw_file_prefix) {
  const hid_t list = check(H5Pcreate(H5P_DATASET_ACCESS));
  check(H5Pset_chunk_cache(list, 0, 0, 0));
  if (raw_file_prefix != nullptr) check(H5Pset_efile_prefix(list, raw_file_prefix));
  return list;
}

bool has_raw_files(const Place& place) {
  return place.file->format().find_message(place.address, {MessageKind::external_files}).has_value();
}

// Raw storage is sought beside the file, and not in the working folder. No other data set gets that prefix: while one
// is open with it, the library refuses to open it by a reference, which is how netCDF's dimensions are found.
Handle open_dataset(const Place& place, bool is_in_raw_files, bool is_contiguous) {
  static const hid_t usual = make_dataset_access(nullptr);
  static const hid_t for_raw_files = make_dataset_access("${ORIGIN}");
  if (is_in_raw_files) return Handle(H5Dopen2(place.group(), place.name.c_str(), for_raw_files));
  return Handle(H5Dopen2(place.group(), place.name.c_str(), is_contiguous ? H5P_DEFAULT : usual));
}

// False for the two oldest versions of the message too, which the library is left to read.
bool is_contiguous(const Message& layout) {
  Fields fields(layout.bytes);
  return fields.number(1) >= 3 && fields.number(1) == H5D_CONTIGUOUS;
}

std::optional<VirtualHeader> virtual_header_in(const Message& layout, const Superblock& superblock) {
  Fields fields(layout.bytes);
  const Index version = fields.number(1);
  if (version < 4 || version > 5 || fields.number(1) != H5D_VIRTUAL) return {};
  return VirtualHeader{fields.number_or_unlimited(superblock.address_bytes), fields.number(4)};
}

// The library's portable form of a type is its message behind two bytes: the kind of message, and a version.
Handle decode_type(const Message& datatype) {
  const std::string encoded = std::string{static_cast<char>(MessageKind::datatype), 0} + datatype.bytes;
#if H5_VERSION_GE(2, 0, 0)
  return Handle(H5Tdecode2(encoded.data(), encoded.size()));
#else
  return Handle(H5Tdecode(encoded.data()));
#endif
}

std::string fill_value_in(const Message& message) {
  Fields fields(message.bytes);
  const bool has_flags = fields.number(1) >= 3;
  if (!has_flags) fields.bytes(2);
  const bool is_given = (fields.number(1) & (has_flags ? 0x20 : 1)) != 0;
  const Index bytes = is_given ? fields.number_or_unlimited(4) : 0;
  return bytes == no_index ? "" : std::string(fields.bytes(bytes));
}

// False for what only the library can read: messages that several objects share, and types with parts in a heap.
bool read_virtual_messages(DataObject& object) {
  const auto find = [&](MessageKind kind) {
    return object.holder().format().find_message(object.place.address, {kind});
  };
  const auto dataspace = find(MessageKind::dataspace);
  const auto datatype = find(MessageKind::datatype);
  const auto fill = find(MessageKind::fill_value);
  if (!dataspace || !datatype || !fill || dataspace->is_shared || datatype->is_shared || fill->is_shared) return false;
  object.type = decode_type(*datatype);
  object.extent = object.holder().format().extent_in(*dataspace);
  object.virtual_header->fill = fill_value_in(*fill);
  return has_fixed_size(object.type);
}

}  // namespace

std::optional<DataObject> DataObject::at(const Place& place) {
  if (place.name.empty()) return {};
  const FormatReader& format = place.file->format();
  const auto layout = format.find_message(place.address, {MessageKind::layout});
  if (!layout) return {};
  DataObject object{.place = place, .virtual_header = virtual_header_in(*layout, format.superblock())};
  if (object.virtual_header) {
    // This also has the library verify the header's checksum.
    object.attributes = AttributeSet(place.group(), place.name);
    if (read_virtual_messages(object)) return object;
  }
  const bool is_in_raw_files = has_raw_files(place);
  Handle dataset = open_dataset(place, is_in_raw_files, is_contiguous(*layout));
  object.type = Handle(H5Dget_type(dataset));
  object.extent = shape_of(Handle(H5Dget_space(dataset)));
  if (object.virtual_header) {
    const Handle creation(H5Dget_create_plist(dataset));
    std::string& fill = object.virtual_header->fill.assign(H5Tget_size(object.type), '\0');
    if (has_fill_value(creation)) check(H5Pget_fill_value(creation, object.type, fill.data()));
    return object;
  }
  // To iterate over attributes, HDF5 2 opens the data set again without the prefix, and then refuses the difference.
  object.attributes = is_in_raw_files ? AttributeSet(dataset, ".") : AttributeSet(dataset);
  object.dataset = std::move(dataset);
  return object;
}

bool DataObject::is_one_array_in_its_file() const {
  return is_contiguous(*holder().format().find_message(place.address, {MessageKind::layout})) && !has_raw_files(place);
}

bool DataObject::may_have_own_fill_value() const {
  const auto fill = holder().format().find_message(place.address, {MessageKind::fill_value});
  return !fill || fill->is_shared || !fill_value_in(*fill).empty();
}

}  // namespace shardrun::h5
