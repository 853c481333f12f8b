// The formats of vector search. They have no signature, so the file's name tells the format and the type.
#pragma once

#include "formats/plain/variable.hpp"

namespace shardrun::plain {

// .fvecs, .ivecs and .bvecs: each row starts with its length.
std::vector<Variable> read_vecs(const File& file, Type type);

// .fbin, .ibin, .u8bin and .i8bin: the file starts with its rows and columns.
std::vector<Variable> read_bin(const File& file, Type type);

}  // namespace shardrun::plain
