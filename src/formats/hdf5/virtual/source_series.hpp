// The names of virtual sources, in which %b stands for the numbers 0, 1, 2 and so on, and %% for a percent sign.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun::h5 {

// Nothing if it is absent. `holder` is the file of the virtual data set.
std::optional<std::filesystem::path> find_source_file(const std::string& name, const std::string& holder);

class SourceSeries {
 public:
  SourceSeries(std::string file, std::string path, std::string holder)
      : file_(std::move(file)), path_(std::move(path)), holder_(std::move(holder)) {}

  bool is_numbered() const { return file(0) != file(1) || path(0) != path(1); }
  std::string file(Index number) const;
  std::string path(Index number) const;

  // How many sources there are. The library would end the series at the first that is absent, in silence; this throws a
  // Failure if there is a later one, or none at all.
  Index length() const;

 private:
  bool exists(Index number) const;
  // The names in the folder or group where the first number stands.
  std::vector<std::string> neighbours() const;

  std::string file_;
  std::string path_;
  std::string holder_;
};

}  // namespace shardrun::h5
