// The data sets beside an INPUT: those in the same group of the same files, and the other members of its compound.
#pragma once

#include "array/catalog.hpp"
#include "array/input.hpp"

namespace shardrun::expression {

class Neighbours {
 public:
  // `text` is the INPUT as it was typed, and `source` is what was opened for it.
  Neighbours(const std::string& text, const Source& source, ChunkCache& cache, const Awaited& awaited);

  // The INPUT's own first data set.
  const Part& first() const { return first_; }
  // Equal for arrays that have the same coordinate for each dimension name. One subscript may slice other dimensions of
  // another data set, so a sliced INPUT shares its family only with those that it passes its slice on to.
  std::string family() const { return files_ + ':' + (subscript_.empty() ? typed_group_ : typed_path_ + subscript_); }
  std::vector<std::string> names() const;

  struct Found {
    std::string text;          // of an INPUT
    std::string family;        // empty if it may be another than the INPUT's
    bool is_repeated = false;  // each file has the whole of it, as of a mask, so the text names only the first
    std::string path;          // in the first file
  };

  // A name may also be a whole path in the same files.
  bool has(const std::string& name) const { return locate(name).has_value(); }
  // It takes the INPUT's slice along the axes that they share, but for those that its `own_subscript` slices.
  std::optional<Found> find(const std::string& name, const std::string& own_subscript, bool as_is) const;
  // Throws unless a repeated neighbour has the same values and units in every file. A collective call.
  void require_same_in_all_files(const Found& found, const ReadOptions& options, const OpenerPool& openers) const;

 private:
  // The file in place of which an awaited one is looked at.
  std::string file_to_look_at() const;
  // The whole data set, with no slice.
  std::optional<Found> locate(std::string name) const;
  // Where the data set lies beside another part of the INPUT.
  std::string path_in(const Part& part, const Found& found) const;
  // Whether it has as many rows as in the first file where the INPUT has another number of them.
  bool keeps_its_length(const Found& found) const;

  const Source& source_;
  ChunkCache& cache_;
  const Awaited& awaited_;
  Part first_;
  std::optional<Part> of_other_length_;  // the first part that differs from that in its rows
  Index parts_ = 0;
  Index rows_ = 0;  // of all the parts
  std::string files_;
  std::string typed_path_;
  std::string typed_group_;
  std::string subscript_;
};

// Equal for inputs of the same type, shape and values. It reads them all.
std::string digest_of_values(const Input& input);

}  // namespace shardrun::expression
