#include "array/repeated_rows.hpp"

#include <boost/container_hash/hash.hpp>
#include <map>

namespace shardrun {
namespace {

// The same under every name that leads to the array.
std::size_t identity_of(const StoredArray& array) {
  const bool is_folder = array.files.back().is_folder;
  const InputFile& file = is_folder ? array.files.back() : array.files[array.holder];
  std::size_t hash = std::hash<std::string>()(is_folder ? "" : (array.object.empty() ? array.path : array.object));
  // Inodes are unique only within a file system.
  for (const Index fact : {static_cast<Index>(file.inode), file.bytes, file.modified_nanoseconds,
                           file.status_changed_nanoseconds, Index{file.sample_checksum}})
    boost::hash_combine(hash, fact);
  if (file.bytes < 0 || file.inode == 0) boost::hash_combine(hash, file.path);
  return hash;
}

// Calls visit(array, what is selected of it, its shape) for the part's own array and for each virtual source.
void for_each_use(const Part& part, const std::function<void(const StoredArray&, const Spans&, const Shape&)>& visit) {
  const StoredArray& top = part.stored;
  visit(top, {}, top.shape);
  if (top.views.empty()) return;
  const PackedList<StoredArray>::Lookup sources(top.sources);
  std::vector<Index> views{0};
  for (std::size_t i = 0; i < views.size(); ++i) {
    for (const Mapping& mapping : top.views[views[i]].mappings) {
      visit(*sources[mapping.source], mapping.from, mapping.source_shape);
      // Only of a virtual source that is taken whole are all its own sources sure to be used.
      if (mapping.view != no_index && std::ranges::count(views, mapping.view) == 0 &&
          Hyperslab(mapping.from, mapping.source_shape).size() == count_of(mapping.source_shape))
        views.push_back(mapping.view);
    }
  }
}

struct Use {
  Hyperslab places;
  Index part;
  std::string array;
};

bool share_places(const Hyperslab& one, const Hyperslab& other) {
  // Selections that take turns do so in a regular pattern, of which this is enough to see.
  constexpr Index most_runs = 1 << 12;
  const Range ordinals = one.ordinals_within(other.hull());
  if (other.is_contiguous()) return ordinals.size() > 0;
  Index ordinal = ordinals.begin;
  // Each steps to its first place at or after the other's.
  for (Index run = 0; run < most_runs && ordinal < ordinals.end; ++run) {
    const Index place = one.place_of(ordinal);
    const Index next = other.place_of(other.ordinals_within({place, other.hull().end}).begin);
    if (next == place) return true;
    ordinal = one.ordinals_within({next, other.hull().end}).begin;
  }
  return false;
}

}  // namespace

void RepeatedRows::add(const Part& part, Index number) {
  for_each_use(part, [&](const StoredArray& array, const Spans&, const Shape&) {
    const std::pair use(identity_of(array), number);
    if (uses_.empty() || uses_.back() != use) uses_.push_back(use);
  });
}

void RepeatedRows::require_none() {
  // Only arrays that several parts use are looked at again.
  std::ranges::sort(uses_);
  std::map<std::size_t, std::vector<Use>> shared;
  std::vector<bool> shares(parts_.size());
  for (std::size_t i = 1; i < uses_.size(); ++i) {
    if (uses_[i].first != uses_[i - 1].first || uses_[i].second == uses_[i - 1].second) continue;
    shared.try_emplace(uses_[i].first);
    shares[uses_[i].second] = shares[uses_[i - 1].second] = true;
  }
  if (shared.empty()) return;

  std::map<std::string, Index> names;
  Index next = 0;
  for (const Part& part : parts_) {
    const Index number = next++;
    if (!shares[number] || !names.emplace(part.name(), number).second) continue;
    for_each_use(part, [&](const StoredArray& array, const Spans& selected, const Shape& shape) {
      if (const auto found = shared.find(identity_of(array)); found != shared.end())
        found->second.push_back({Hyperslab(selected, shape), number, array.name()});
    });
  }

  for (auto& [identity, uses] : shared) {
    std::ranges::stable_sort(uses, {}, [](const Use& use) { return use.places.hull().begin; });
    for (auto one = uses.begin(); one != uses.end(); ++one) {
      for (auto other = one + 1; other != uses.end() && other->places.hull().begin < one->places.hull().end; ++other) {
        if (one->part == other->part || !share_places(one->places, other->places)) continue;
        const PackedList<Part>::Lookup lookup(parts_);
        throw bad_input(
            "{} and {} both lead to the same values of {}, through a link or a virtual data set, so those rows would "
            "come twice; leave one of them out, or --join as-is reads both",
            lookup[one->part]->name(), lookup[other->part]->name(), one->array);
      }
    }
  }
}

}  // namespace shardrun
