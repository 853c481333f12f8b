// The distinct values of a key, in rising order. Each stands for a group.
#pragma once

#include "engine/executor.hpp"

namespace shardrun::cells {

class Groups {
 public:
  // Reads the whole key, and throws unless its values are whole numbers or missing. A collective call.
  Groups(Executor& executor, const Input& key);

  Index size() const { return std::ssize(keys_); }
  // int64 or uint64.
  Type type() const { return type_; }
  // As ordered_key() gives them for that type, so that both types rise as int64.
  const std::vector<std::int64_t>& ordered_keys() const { return keys_; }
  // How many of the key's values are missing or NaN.
  Index missing_keys() const { return missing_keys_; }

 private:
  Type type_;
  std::vector<std::int64_t> keys_;
  Index missing_keys_ = 0;
};

}  // namespace shardrun::cells
