#include "formats/hdf5/locate.hpp"

#include "core/printable.hpp"
#include "formats/hdf5/candidates.hpp"
#include "formats/hdf5/data_frames.hpp"
#include "formats/hdf5/netcdf.hpp"
#include "formats/lookup.hpp"

namespace shardrun::h5 {
namespace {

struct Contents : Offer {
  std::vector<std::string> sparse_matrices;  // whose parts are not offered, since none of them is the matrix
  std::vector<Unreadable> unreadable;

  explicit Contents(const Place& root) : Offer{.file = root.file->name()} {
    std::string last_group = "?";
    bool is_sparse = false;
    unreadable = for_each_candidate(root, [&](const std::string& path, const DataObject& object, const Element&) {
      if (const std::string group = path.substr(0, path.rfind('/')); group != last_group) {
        last_group = group;
        is_sparse = is_sparse_matrix(object.place.group());
        if (is_sparse) sparse_matrices.push_back(group.empty() ? "/" : group);
      }
      if (!is_sparse) paths.push_back(path);
    });
    if (!sparse_matrices.empty())
      remarks += "; its sparse matrices, which cannot be read, are: " + name_list(sparse_matrices);
    if (!unreadable.empty())
      remarks +=
          fmt::format("; {} cannot be opened: {}", printable_line(unreadable.front().path), unreadable.front().reason);
  }
};

class Locator {
 public:
  Locator(const Place& root, const std::string& path, bool may_be_absent) : root_(root), may_be_absent_(may_be_absent) {
    found_.file_name = root.file->name();
    found_.path = path;
  }

  std::optional<Located> locate() && {
    try {
      if (found_.path.empty() && !choose_only_candidate()) return {};
      if (!open_object() || !choose_element()) return {};
    } catch (const Failure& cause) {
      throw bad_input("cannot read {}: {}", found_.path.empty() ? found_.file_name : found_.name(), cause.what());
    }
    return std::move(found_);
  }

 private:
  bool choose_only_candidate() {
    const Contents offer(root_);
    // What cannot be opened may be the one that was meant.
    if (offer.paths.size() <= 1 && !offer.unreadable.empty())
      throw Failure(fmt::format("{}: {}", offer.unreadable.front().path, offer.unreadable.front().reason));
    if (offer.paths.size() == 1 && offer.sparse_matrices.empty()) {
      found_.path = offer.paths.front();
      return true;
    }
    if (offer.paths.empty() && offer.sparse_matrices.empty() && may_be_absent_) return false;
    throw offer.ambiguous();
  }

  // A # may also be part of the data set's name.
  std::optional<Place> find_place() {
    try {
      return follow(root_, found_.path);
    } catch (const Absent&) {
      const auto mark = found_.path.rfind('#');
      if (!found_.member.empty() || mark == std::string::npos) return {};
      found_.member = found_.path.substr(mark + 1);
      found_.path.resize(mark);
      return find_place();
    }
  }

  bool open_object() {
    auto place = find_place();
    if (!place && may_be_absent_) return false;
    if (!place) throw Contents(root_).absent(found_.path);
    auto object = DataObject::at(*place);
    if (!object && place->is_group()) {
      place->enter();
      if (const auto values = values_of_group(place->group(), found_.name())) {
        found_.path += '/' + *values;
        object = DataObject::at(follow(*place, *values));
      }
    }
    if (!object) {
      throw bad_input("{} has no data set {} (it is a {}); {}", found_.file_name, found_.path,
                      place->is_group() ? "group" : "type", Contents(root_).text());
    }
    if (is_bare_dimension(object->attributes))
      throw bad_input("{} is a netCDF dimension with no values; {}", found_.name(), Contents(root_).text());
    static_cast<DataObject&>(found_) = std::move(*object);
    return true;
  }

  bool choose_element() {
    const bool is_compound = H5Tget_class(found_.type) == H5T_COMPOUND;
    if (!is_compound && !found_.member.empty()) throw bad_input("{}: only a compound type has members", found_.name());
    if (auto element = element_of(found_.type, found_.member)) {
      found_.element = std::move(*element);
      return true;
    }
    if (!is_compound) throw bad_input("{} is not numeric", found_.name());
    const auto members = members_of(found_.type);
    const std::string message =
        fmt::format("{} needs a numeric #member; the members are: {}", found_.name(), name_list(members));
    if (found_.member.empty() || std::ranges::count(members, found_.member) > 0) throw bad_input("{}", message);
    if (!may_be_absent_) throw AbsentDataset(message);
    return false;
  }

  Place root_;
  bool may_be_absent_;
  Located found_;
};

}  // namespace

std::optional<Located> locate(const std::string& file_name, const std::string& path, bool may_be_absent) {
  return naming_failures(file_name, [&] { return locate(Place::root_of(file_name), path, may_be_absent); });
}

std::optional<Located> locate(const Place& root, const std::string& path, bool may_be_absent) {
  return naming_failures(root.file->name(), [&] { return Locator(root, path, may_be_absent).locate(); });
}

}  // namespace shardrun::h5
