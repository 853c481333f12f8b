#include "ops/common/rank_figures.hpp"

#include "engine/host.hpp"

namespace shardrun {

Json json_of(const Seconds& seconds, double total) {
  const double compute = std::max(0.0, total - seconds.start - seconds.read - seconds.combine - seconds.write);
  Json json{{"total", total},     {"start", seconds.start},     {"read", seconds.read},
            {"compute", compute}, {"combine", seconds.combine}, {"write", seconds.write}};
  for (Json& value : json) value = std::round(value.get<double>() * 1e6) / 1e6;
  return json;
}

Json json_of(const Traffic& traffic) {
  const auto counted = [](Traffic::Count count) { return Json{{"calls", count.calls}, {"bytes", count.bytes}}; };
  return {
      {"agreements", traffic.agreements}, {"control", counted(traffic.control)}, {"payload", counted(traffic.payload)}};
}

RankFigures::RankFigures(World& world, const Seconds& seconds, double total, Index bytes_read) {
  OfRank mine{bytes_read, peak_resident_bytes(), {}};
  const Json split = json_of(seconds, total);
  for (std::size_t i = 0; i < phases.size(); ++i)
    mine.microseconds[i] = std::llround(split[phases[i]].get<double>() * 1e6);
  ranks_ = world.gather_on_root(mine);
}

Json RankFigures::json() const {
  Json json;
  for (const OfRank& rank : ranks_) {
    json["bytes_read"].push_back(rank.bytes_read);
    json["peak_resident_bytes"].push_back(rank.peak_resident_bytes);
    for (std::size_t i = 0; i < phases.size(); ++i)
      json["seconds"][phases[i]].push_back(static_cast<double>(rank.microseconds[i]) / 1e6);
  }
  return json;
}

Attributes RankFigures::attributes() const {
  Attributes attributes;
  for (std::size_t i = 0; i < phases.size(); ++i) {
    std::vector<Index> column(ranks_.size());
    std::ranges::transform(ranks_, column.begin(), [i](const OfRank& rank) { return rank.microseconds[i]; });
    attributes.emplace(fmt::format("rank_microseconds_{}", phases[i]), std::move(column));
  }
  return attributes;
}

}  // namespace shardrun
