// Finds the array that an INPUT's path means, and words the errors for a path that means none.
#pragma once

#include "core/error.hpp"
#include "formats/format.hpp"

namespace shardrun {

// The file is sound, but has nothing under that path.
struct AbsentDataset : Error {
  explicit AbsentDataset(const std::string& message) : Error(Exit::bad_input, message) {}
};

// An INPUT has no path, and the file does not hold exactly one array.
struct AmbiguousDataset : Error {
  AmbiguousDataset(const std::string& message, std::vector<std::string> choices)
      : Error(Exit::bad_input, message), paths(std::move(choices)) {}

  std::vector<std::string> paths;  // of the arrays, or none if something that cannot be read may be meant
};

// Container::names_in() for a format that has only a list of paths.
std::vector<std::string> names_below(const std::string& group, const std::vector<std::string>& paths);

// For a message: the first names, and how many more there are.
std::string name_list(std::vector<std::string> names);

// What a file holds in place of an array that it lacks.
struct Offer {
  std::string file;
  std::vector<std::string> paths;  // of its numeric arrays
  std::string remarks;             // on the rest, each after a semicolon

  std::string text() const;
  AbsentDataset absent(const std::string& path) const;
  AmbiguousDataset ambiguous() const;

  // For a request whose path names none of the file's arrays. Gives the only array if the path is empty, and nothing
  // if the file is to be skipped. Otherwise it throws.
  std::optional<std::string> resolve(const ArrayRequest& request) const;
};

}  // namespace shardrun
