// What the result of a --by records of its key, so that an expression can look it up from any folder.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ops/common/step.hpp"

namespace shardrun::expression {

// The attribute "key" has the text of --by, with any file named from the result's `folder`. If the key lies in the
// files of the first INPUT, "key_path" has its path there. A name that only this step gives is recorded as
// its INPUT if it is the whole key, and otherwise as a line NAME=INPUT of "key_names".
std::map<std::string, std::string> record_key(std::string by, const Step& step, const std::filesystem::path& folder);

// The first line of a record's "key_names" whose name the step does not give, or nothing.
std::string first_lacking_name(const std::map<std::string, std::string>& record, const Step& step);

// A recorded key as it is written in the working folder. `result` is the file that records it, or is empty.
std::string key_from_here(const std::string& key, const std::string& result);

}  // namespace shardrun::expression
