// The safetensors format: the length of a JSON header, that header, and the tensors end to end.
#pragma once

#include "formats/plain/variable.hpp"

namespace shardrun::plain {

// By the first nine bytes of a file, since the format has no signature.
bool looks_like_safetensors(std::string_view start);

std::vector<Variable> read_safetensors(const File& file);

}  // namespace shardrun::plain
