// Translates between the public descriptions of arrays and the inner ones.
#pragma once

#include "array/memory_source.hpp"
#include "engine/memory_sink.hpp"
#include "shardrun/array.hpp"

namespace shardrun {

// Messages call it `name`.
CallerArray caller_array(const std::string& name, const ArrayView& view);

// The results of a sink that was committed, whose memory is that of `gpu`.
std::map<std::string, Array> arrays_of(std::vector<ResultShard> shards, int gpu);

}  // namespace shardrun
