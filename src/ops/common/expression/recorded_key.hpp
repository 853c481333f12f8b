// What the result of a --by records of its key, so that an expression can look it up from any folder.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace shardrun::expression {

// The attribute "key" has the text of --by, with any file named from the result's `folder`. If the key lies in the
// files of the first INPUT, "key_path" has its path there.
std::map<std::string, std::string> record_key(const std::string& by, const std::string& first_input,
                                              const std::filesystem::path& folder);

// A recorded key as it is written in the working folder. `result` is the file that records it, or is empty.
std::string key_from_here(const std::string& key, const std::string& result);

}  // namespace shardrun::expression
