// How a result leads back to its input: the attributes that a run writes, and their use.
#pragma once

#include "report/result.hpp"

namespace shardrun::report {

// `folder` is the output's.
Attributes folder_attributes(const std::filesystem::path& folder);
Attributes table_attributes(const Input& table, const Selection& selection, const std::filesystem::path& folder);

// Wherever the result's input files may be now.
std::vector<std::filesystem::path> locations_of_inputs(const Result& result);
// The files that those lead to now. Results of earlier releases do not name them, and links may have changed since.
std::vector<std::filesystem::path> files_behind_inputs(const Result& result);

// The rows that k-means read. Throws the reason if they cannot be shown to be the same.
Input reopen_table(const Result& result);

}  // namespace shardrun::report
