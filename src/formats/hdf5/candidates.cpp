#include "formats/hdf5/candidates.hpp"

#include <set>

#include "formats/hdf5/netcdf.hpp"

namespace shardrun::h5 {
namespace {

struct Search {
  const CandidateVisitor& visit;
  std::set<Index> seen_groups;  // by address, since hard links may form a circle
  std::vector<Unreadable> unreadable;

  void search(const Place& group) {
    if (group.groups.size() > most_nested_groups + 1) {
      throw bad_input(
          "the groups of {} are nested more than {} deep, which is too deep to search; name a data set by "
          "its whole path",
          group.file->name(), most_nested_groups);
    }
    const std::vector<Link> links = links_in(group.group());
    for (const Link& link : links) {
      // PyTables, and so pandas, keeps the indexes of a table NAME in a group _i_NAME beside it.
      const bool is_table_index =
          link.name.starts_with("_i_") && std::ranges::binary_search(links, link.name.substr(3), {}, &Link::name);
      if (link.type == H5L_TYPE_SOFT || is_table_index) continue;
      const std::string path = group.group_path + '/' + link.name;
      try {
        look_at(follow(group, link.name), link, path);
      } catch (const BrokenLink& cause) {
        unreadable.push_back({path, cause.what(), true});
      } catch (const Failure& cause) {
        unreadable.push_back({path, cause.what()});
      }
    }
  }

  void look_at(Place place, const Link& link, const std::string& path) {
    if (const auto object = DataObject::at(place)) return offer(*object, path);
    if (link.type != H5L_TYPE_HARD || !place.is_group() || !seen_groups.insert(link.address).second) return;
    place.enter();
    search(place);
  }

  void offer(const DataObject& object, const std::string& path) const {
    if (is_bare_dimension(object.attributes)) return;
    if (const auto element = element_of(object.type, "")) visit(path, object, *element);
    if (H5Tget_class(object.type) != H5T_COMPOUND) return;
    for (const std::string& member : members_of(object.type)) {
      if (const auto element = element_of(object.type, member))
        visit(fmt::format("{}#{}", path, member), object, *element);
    }
  }
};

}  // namespace

std::vector<Unreadable> for_each_candidate(const Place& root, const CandidateVisitor& visit) {
  // A reference to an object is the address of its header.
  hobj_ref_t root_address = 0;
  check(H5Rcreate(&root_address, root.group(), ".", H5R_OBJECT, -1));
  Search search{visit, {static_cast<Index>(root_address)}};
  search.search(root);
  return std::move(search.unreadable);
}

}  // namespace shardrun::h5
