// The ranks and processes that share the opening of many files.
#pragma once

#include "core/region.hpp"
#include "storage/packed_list.hpp"

namespace shardrun {

// By default it is this process alone.
struct OpenerPool {
  // Opening fewer files takes less time than a fork.
  static constexpr Index least_files_a_process = 24;

  int rank = 0;
  int ranks = 1;
  // Gives every rank's bytes, in order. A collective call, like the two below.
  std::function<std::vector<std::string>(const std::string&)> gather = [](const std::string& mine) {
    return std::vector{mine};
  };
  // HDF5 serves one thread at a time, so a rank that may fork opens files in this many processes.
  Index processes = 1;
  // Returns work(0) to work(count - 1), each run in a process of its own. Empty if the rank may not fork.
  std::function<std::vector<std::string>(Index count, const std::function<std::string(Index)>& work)> in_processes;

  // Cuts the numbers up to `count` into ranges, and gives every rank what `work` returned for each, in order.
  std::vector<std::string> share_out(Index count, const std::function<std::string(Range)>& work) const;

  // Gives every rank the list of describe(0), describe(1) and so on, each of which is called once in all.
  template <class Item>
  PackedList<Item> describe_all(Index count, const std::function<Item(Index)>& describe) const {
    const auto work = [&](Range share) {
      typename PackedList<Item>::Builder builder;
      for (Index i = share.begin; i < share.end; ++i) builder.add(describe(i));
      return to_bytes(std::move(builder).finish());
    };
    PackedList<Item> all;
    for (std::string& bytes : share_out(count, work)) all.append(from_bytes<PackedList<Item>>(std::move(bytes)));
    return all;
  }
};

}  // namespace shardrun
