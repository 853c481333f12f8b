#include "storage/opener_pool.hpp"

namespace shardrun {

std::vector<std::string> OpenerPool::share_out(Index count, const std::function<std::string(Range)>& work) const {
  const Range mine = Range{0, count}.share(rank, ranks);
  const Index shares = std::clamp<Index>(mine.size() / least_files_a_process, 1, processes);
  const auto work_on_share = [&](Index number) { return work(mine.share(number, shares)); };
  const auto found = shares > 1 && in_processes ? in_processes(shares, work_on_share) : std::vector{work(mine)};

  std::vector<std::string> all;
  for (std::string& bytes : gather(to_bytes(found)))
    std::ranges::move(from_bytes<std::vector<std::string>>(std::move(bytes)), std::back_inserter(all));
  return all;
}

}  // namespace shardrun
