// How a result leads back to its input: the attributes that a run writes, and their use.
#pragma once

#include "report/result.hpp"

namespace shardrun::report {

// `folder` is the output's.
Attributes folder_attributes(const std::filesystem::path& folder);
Attributes table_attributes(const Input& table, const Selection& selection, const std::filesystem::path& folder);

// The files that a run read, where they were then. `attributes` are its output's.
std::vector<std::filesystem::path> inputs_as_they_lay(const Attributes& attributes);
// Every path at which an input of the result may be now, so that a page never replaces one.
std::vector<std::filesystem::path> locations_of_inputs(const Result& result);
// The files that those inputs refer to through links and virtual data sets. They are looked up anew, since results of
// earlier releases do not list them and links may have changed.
std::vector<std::filesystem::path> files_behind_inputs(const Result& result);

// Opens the table that k-means read. Throws, with the reason, if its files are gone or may have changed.
Input reopen_table(const Result& result);

}  // namespace shardrun::report
