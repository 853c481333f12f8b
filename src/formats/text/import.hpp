// Turns text, .npy or Rodinia's binary format into one array, in bounded memory.
#pragma once

#include "formats/text/options.hpp"
#include "formats/text/source.hpp"
#include "kernels/types.hpp"

namespace shardrun::importing {

struct Request {
  ImportOptions options;
  std::vector<Range> columns;  // empty for all
  std::optional<Type> dtype;
  std::filesystem::path scratch_folder;

  bool keeps(Index column) const {
    return columns.empty() || std::ranges::any_of(columns, [&](const Range& range) { return range.contains(column); });
  }
};

struct Description {
  Type type = Type::f64;
  Shape shape;
  bool has_missing = false;
  std::vector<std::string> column_names;
};

class Sink {
 public:
  virtual ~Sink() = default;
  // Comes once, before any write, and only when the input is known to be whole.
  virtual void declare(const Description& description) = 0;
  virtual void write(const Region& region, const void* values) = 0;
  // Something that the user should know, such as that lines were left out.
  virtual void note(const std::string& message) = 0;
};

void convert(Source& source, const Request& request, Sink& sink);

}  // namespace shardrun::importing
