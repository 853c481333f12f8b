#include "array/stack.hpp"

#include <fmt/ranges.h>

namespace shardrun {
namespace {

// The lengths above one of the axes after the first.
Shape long_axes_of(const Shape& shape) {
  Shape lengths(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
  std::erase(lengths, 1);
  return lengths;
}

void note_member(const Part& part, ChunkCache& cache) {
  const auto mark = part.path.rfind('#');
  if (mark == std::string::npos || !part.stored.views.empty() || part.stored.chunks.rows == 0) return;
  cache.members[part.file + ":" + part.path.substr(0, mark)][part.path.substr(mark + 1)] =
      count_of(part.shape) * size_of(part.packing.stored_type());
}

}  // namespace

Stack::Stack(std::string text, PackedList<Part> parts, ChunkCache& cache)
    : name_(std::move(text)), parts_(std::move(parts)), cache_(cache) {
  std::optional<Part> leading;
  std::string identities;
  for (const Part& part : parts_) {
    identities += '\n' + part.path;
    part.for_each_file([&](const InputFile& file) {
      fmt::format_to(std::back_inserter(identities), "\n{} {} {} {}", file.bytes, file.modified_nanoseconds,
                     file.sample_checksum, file.path);
    });
    note_member(part, cache);
    skipped_files_ += part.is_skipped ? 1 : 0;
    if (!part.is_skipped && (!leading || (leading->rows() == 0 && part.rows() > 0))) {
      leading = part;
      leading_part_ = first_rows_.size() - 1;
      shape_ = part.shape;
    }
    if (part.rows() > 0) {
      join_shape(*leading, part);
      note_values_of(part);
    }
    first_rows_.push_back(std::min(first_rows_.back() + part.rows(), 2 * max_elements));
  }
  key_ = digest_of(identities);
  is_reversed_ = leading->is_reversed;
  if (packings_.empty()) note_values_of(*leading);
  if (parts_.size() == 1) {
    name_ = leading->name();
    return;
  }
  if (shape_.empty()) shape_ = {1};
  shape_.front() = first_rows_.back();
}

void Stack::note_values_of(const Part& part) {
  const Packing& own = part.packing;
  const auto is_alike = [&](const Packing& other) {
    return other.stored_type() == own.stored_type() && other.value_type() == own.value_type() &&
           other.type() == own.type() && other.missing() == own.missing();
  };
  if (std::ranges::none_of(packings_, is_alike)) packings_.push_back(own);
  arrays_ += std::max<Index>(part.stored.sources.size(), 1);
  if (part.is_reversed) return;
  const ChunkFacts& chunks = part.stored.chunks;
  largest_chunks_.rows = std::max(largest_chunks_.rows, chunks.rows);
  largest_chunks_.span = std::max(largest_chunks_.span, chunks.span);
  largest_chunks_.interleaved = std::max(largest_chunks_.interleaved, chunks.interleaved);
}

void Stack::join_shape(const Part& leading, const Part& part) {
  if (part.columns() != leading.columns()) {
    throw bad_input("files joined by rows must agree in columns, but {} has {} and {} has {}", leading.name(),
                    leading.columns(), part.name(), part.columns());
  }
  // With as many columns in other axes, the same column would mean different things in each file.
  const Shape own = long_axes_of(part.shape);
  if (own == long_axes_of(shape_)) return;
  if (own.size() > 1 && long_axes_of(shape_).size() > 1) {
    throw bad_input("files joined by rows must agree in columns, but {} is ({}) and {} is ({})", leading.name(),
                    fmt::join(leading.shape, ", "), part.name(), fmt::join(part.shape, ", "));
  }
  shape_ = {0, leading.columns()};
}

std::shared_ptr<const OpenPart> Stack::open(std::size_t part) const {
  const auto number = static_cast<Index>(part);
  return open_.get(number, [&] { return std::make_shared<const OpenPart>(lookup_[number], cache_); });
}

}  // namespace shardrun
