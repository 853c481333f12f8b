#include "io/candidates.hpp"

#include "io/element.hpp"
#include "io/links.hpp"

namespace shardrun::h5 {
namespace {

// PyTables, and so pandas, keeps the indexes of a table NAME in a group _i_NAME beside it.
bool is_table_index(hid_t file, const std::string& path) {
  const std::size_t mark = path.find("/_i_");
  const std::size_t end = mark == std::string::npos ? mark : path.find('/', mark + 1);
  if (end == std::string::npos) return false;
  return H5Lexists(file, (path.substr(0, mark + 1) + path.substr(mark + 4, end - mark - 4)).c_str(), H5P_DEFAULT) > 0;
}

}  // namespace

bool is_bare_dimension(hid_t dataset) {
  return text_attribute(dataset, "NAME").starts_with("This is a netCDF dimension but not a netCDF variable");
}

std::string for_each_candidate(hid_t file, const std::function<void(const std::string&, hid_t)>& visit) {
  std::vector<std::string> paths;
  const auto collect = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type != H5L_TYPE_SOFT) static_cast<std::vector<std::string>*>(list)->push_back(fmt::format("/{}", name));
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  std::string broken;
  for (const std::string& path : paths) {
    if (is_table_index(file, path)) continue;
    try {
      const Handle dataset = open_dataset(file, path);
      if (is_bare_dimension(dataset)) continue;
      const Handle type(H5Dget_type(dataset));
      if (element_of(type, "")) visit(path, dataset);
      for (const std::string& member : members_of(type)) {
        if (H5Tget_class(type) == H5T_COMPOUND && element_of(type, member))
          visit(fmt::format("{}#{}", path, member), dataset);
      }
    } catch (const BrokenLink& cause) {
      if (broken.empty()) broken = fmt::format("{}: {}", path, cause.what());
    } catch (const Failure& cause) {
      const hid_t other = H5Oopen(file, path.c_str(), H5P_DEFAULT);
      const bool is_no_data_set = other >= 0 && H5Iget_type(Handle(other)) != H5I_DATASET;
      if (!is_no_data_set && broken.empty()) broken = fmt::format("{}: {}", path, cause.what());
    }
  }
  return broken;
}

}  // namespace shardrun::h5
