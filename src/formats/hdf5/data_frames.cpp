#include "formats/hdf5/data_frames.hpp"

#include "formats/anndata.hpp"
#include "formats/cf_attributes.hpp"

namespace shardrun::h5 {
namespace {

bool has_link(hid_t group, const char* name) { return check(H5Lexists(group, name, H5P_DEFAULT)) > 0; }

bool holds_codes(const Located& located, const AttributeSet& group) {
  if (!located.member.empty()) return located.attributes.text(located.member + "_meta") == "category";
  if (located.place.name == "codes" && is_categorical(group)) return true;
  // The levels of a pandas MultiIndex are stored as categories are.
  if (const auto mark = located.place.name.rfind("_label"); mark != std::string::npos) {
    if (group.text(located.place.name.substr(0, mark) + "_variety") == "multi") return true;
  }
  // Before version 0.8, AnnData referred to the categories from the codes.
  return located.attributes.has("categories") &&
         H5Tget_class(Handle(H5Aget_type(located.attributes.open("categories")))) == H5T_REFERENCE;
}

bool holds_times(const Located& located) {
  const std::string& member = located.member;
  const auto names_time = [&](const std::string& attribute) {
    const std::string type = located.attributes.text(attribute);
    return type.starts_with("datetime64") || type.starts_with("timedelta64");
  };
  if (!member.empty()) return names_time(member + "_dtype") || names_time(member + "_kind");
  if (names_time("value_type") || names_time("kind") || names_time("dtype")) return true;
  if (located.attributes.text("index_class") == "period") return true;
  return has_units_of_time(located.attributes);
}

}  // namespace

// The names are those of SciPy's compressed formats, which AnnData, 10x and h5sparse keep, and of MATLAB's.
bool is_sparse_matrix(hid_t group) {
  if (has_link(group, "indptr")) return has_link(group, "indices") && has_link(group, "data");
  return has_link(group, "jc") && check(H5Aexists(group, "MATLAB_sparse")) > 0;
}

std::optional<std::string> values_of_group(hid_t group, const std::string& name) {
  const AttributeSet attributes(group);
  refuse_coded_group(name, attributes, is_sparse_matrix(group));
  if (is_nullable(attributes) && has_link(group, "values")) return "values";
  return {};
}

void add_frame_conventions(const Located& located, const AttributeSet& group, Conventions& conventions) {
  if (holds_codes(located, group)) conventions.refusal = categorical_refusal(located.name(), "the codes");
  if (located.element.type == Type::i64 && holds_times(located)) declare_not_a_time(conventions);
  if (located.place.name == "data" && is_sparse_matrix(located.place.group()))
    conventions.not_applied.emplace_back(sparse_indices);
}

std::string mask_path_of(const Located& located, const AttributeSet& group) {
  const Place& place = located.place;
  if (!located.member.empty()) {
    // Astropy's masked columns
    const std::string mask = located.member + ".mask";
    if (std::ranges::count(members_of(located.type), mask) == 0) return "";
    return fmt::format("{}/{}#{}", place.group_path, place.name, mask);
  }
  const bool is_anndata = place.name == "values" && is_nullable(group);
  const bool is_vaex =
      place.name == "data" && place.group_path.starts_with("/table/columns/") && has_link(place.group(), "mask");
  return is_anndata || is_vaex ? place.group_path + "/mask" : "";
}

bool is_empty_placeholder(const Located& located) {
  return !located.extent.empty() && count_of(located.extent) == 1 && !located.attributes.text("value_type").empty() &&
         !located.attributes.text("shape").empty();
}

}  // namespace shardrun::h5
