#include "formats/hdf5/meaning.hpp"

#include <ranges>

#include "formats/cf_attributes.hpp"
#include "formats/hdf5/data_frames.hpp"
#include "formats/hdf5/netcdf.hpp"

namespace shardrun::h5 {
namespace {

// Weather radars (ODIM) describe each array named data in a group named what beside it.
std::optional<Handle> radar_group_of(const Place& place) {
  if (place.name != "data" || check(H5Lexists(place.group(), "what", H5P_DEFAULT)) == 0) return {};
  const hid_t group = H5Gopen2(place.group(), "what", H5P_DEFAULT);
  return group < 0 ? std::nullopt : std::optional(Handle(group));
}

}  // namespace

Meaning meaning_of(const Located& located) {
  std::vector<AttributeSet> groups;  // the nearest first
  std::vector<std::string> unreadable;
  const auto radar = radar_group_of(located.place);
  if (radar) groups.emplace_back(*radar);
  for (const auto& group : located.place.groups | std::views::reverse) {
    try {
      groups.emplace_back(*group);
    } catch (const Failure&) {
      // One attribute of a type that this HDF5 does not know hides all of them, but the data set may need none.
      groups.emplace_back();
      unreadable = {"the attributes of its file or groups, which cannot be read"};
    }
  }
  const AttributeSet& own_group = groups[radar ? 1 : 0];
  Meaning meaning{.is_netcdf = is_netcdf_variable(located, groups.back()),
                  .mask_path = mask_path_of(located, own_group)};
  std::vector<const AttributeReader*> readers(groups.size());
  std::ranges::transform(groups, readers.begin(), [](const AttributeSet& group) { return &group; });
  meaning.conventions =
      read_cf_attributes(located.name(), located.element.type, located.attributes, readers, meaning.is_netcdf);
  meaning.conventions.is_boolean |= located.element.is_boolean || located.attributes.text("MATLAB_class") == "logical";
  add_frame_conventions(located, own_group, meaning.conventions);
  std::ranges::move(unreadable, std::back_inserter(meaning.conventions.not_applied));
  return meaning;
}

Annotations annotations_of(const Located& located, const Meaning& meaning) {
  Annotations found{.shape = meaning.is_netcdf ? netcdf_extent_of(located) : located.extent,
                    .mask_path = meaning.mask_path,
                    .matlab_class = located.attributes.text("MATLAB_class"),
                    .is_empty_matlab_array = located.attributes.has("MATLAB_empty")};
  if (is_empty_placeholder(located)) found.shape.front() = 0;
  found.shape.insert(found.shape.end(), located.element.trailing_axes.begin(), located.element.trailing_axes.end());
  if (claimed_count(found.shape) > max_elements) throw Failure("its dimensions claim more than 2^54 values");
  return found;
}

}  // namespace shardrun::h5
