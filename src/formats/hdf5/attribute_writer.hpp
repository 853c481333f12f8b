// Writes attributes. The caller holds the library's lock.
#pragma once

#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace shardrun::h5 {

// UTF-8 of variable length, and the form that it takes in memory.
Handle text_type();
std::vector<const char*> pointers_to(const std::vector<std::string>& texts);

void write_attribute(hid_t owner, const std::string& name, hid_t type, const Shape& shape, const void* data);
// Texts have variable length.
void write_attribute(hid_t owner, const std::string& name, const Attribute& value);
// A single text has a fixed length, which is the only kind that every netCDF tool takes for a CF attribute.
void write_cf_attribute(hid_t owner, const std::string& name, const Attribute& value);

}  // namespace shardrun::h5
