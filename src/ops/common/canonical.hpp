// One spelling for each meaning of a valid option value. Checkpoints store these texts, so they must never change.
#pragma once

#include <string>

namespace shardrun::cli::canonical {

std::string as_typed(const std::string& text);
std::string file(const std::string& text);
std::string fraction(const std::string& text);
// Numbers with commas or colons between them.
std::string numbers(const std::string& text);
std::string value_set(const std::string& text);
std::string distinct_names(const std::string& text);
std::string rows(const std::string& text);
std::string columns(const std::string& text);
std::string init(const std::string& text);
std::string delimiter(const std::string& text);
std::string comment(const std::string& text);

}  // namespace shardrun::cli::canonical
