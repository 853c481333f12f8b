// An output file of any command, as its attributes describe it.
#pragma once

#include "formats/hdf5/attributes.hpp"
#include "report/array.hpp"
#include "report/html.hpp"

namespace shardrun::report {

// The parts into which a result splits each rank's time.
inline constexpr std::array phases{"start", "read", "compute", "combine", "write"};

class Result {
 public:
  // Refuses a file that is no result, or one of a later format.
  Result(std::string file, ChunkCache& cache);

  const std::string& file() const { return file_; }
  ChunkCache& cache() const { return cache_; }

  // Attributes by name. Each is empty if the file lacks the attribute.
  std::string text(const std::string& name) const { return attribute_or_empty<std::string>(attributes_, name); }
  Cells texts(const std::string& name) const { return attribute_or_empty<Cells>(attributes_, name); }
  std::vector<Index> integers(const std::string& name) const {
    return attribute_or_empty<std::vector<Index>>(attributes_, name);
  }

  std::string command() const { return text("command"); }
  const Facts& options() const { return options_; }
  std::string option(const std::string& name) const;  // empty if it was not given
  // "row" or "column", with "selected" before it if the run used --rows or --columns, since numbers then count within
  // that selection.
  std::string name_of_line(const std::string& line) const {
    return (option(line + "s").empty() ? "" : "selected ") + line;
  }
  // The numbers of the input's axes that --axis named. Results of the first release record only the option.
  std::vector<Index> axes() const;
  // What to call axes that have no names: all those of an input, or those that a result kept of it.
  Cells names_of_axes(std::size_t count) const;
  Cells names_of_kept_axes(std::size_t count) const;
  // The single values and the shape in the JSON report's `result`.
  Facts values() const;

  bool has(const std::string& dataset) const;
  Array open(const std::string& dataset) const { return {file_, dataset, cache_}; }

  // Unless the condition holds, throws an error that calls the file damaged and gives `what` as the reason.
  void require(bool holds, std::string_view what) const;

 private:
  std::string file_;
  ChunkCache& cache_;
  Attributes attributes_;
  Facts options_;
};

}  // namespace shardrun::report
