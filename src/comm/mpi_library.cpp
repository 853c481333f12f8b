#include "comm/mpi_library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <optional>
#include <sstream>

#include "comm/communicator.hpp"

namespace shardrun {
namespace {

#ifdef OPEN_MPI
constexpr const char* soname = SHARDRUN_MPI_SONAME;
#else
constexpr const char* soname = nullptr;  // stands for the program, which is linked with its MPI
#endif

using Release = std::array<int, 3>;

std::optional<Release> open_mpi_release(const std::string& version) {
  constexpr std::string_view start = "Open MPI v";
  if (!version.starts_with(start)) return {};
  Release release{};
  char dot = 0;
  std::istringstream(version.substr(start.size())) >> release[0] >> dot >> release[1] >> dot >> release[2];
  return release;
}

}  // namespace

bool is_mpi_loaded() { return soname == nullptr || dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

const std::string& why_no_mpi() {
  // Open MPI's components expect its symbols to be global.
  static const std::string reason =
      dlopen(soname, RTLD_LAZY | RTLD_GLOBAL) != nullptr
          ? ""
          : fmt::format(
                "several ranks need Open MPI, which does not load ({}); install it, or put its folder on "
                "LD_LIBRARY_PATH",
                dlerror());
  return reason;
}

void* mpi_symbol(const char* name) {
  if (!why_no_mpi().empty()) throw failure("{}", why_no_mpi());
  // Not the library's own definition: a program that links it has copies of its variables, and a profiler wraps it.
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) throw failure("the MPI library has no {}", name);
  return address;
}

std::string mpi_version() {
  if (!why_no_mpi().empty()) return "";
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  const auto turn = mpi_turn();
  MPI_Get_library_version(text.data(), &length);
  const std::string whole = text.data();
  return whole.substr(0, whole.find_first_of(",\n"));
}

bool mishandles_serialized_threads(const std::string& version) {
  const auto release = open_mpi_release(version);
  // Vendors shipped snapshots that call themselves 4.1.7 long before the fix.
  return release && (*release <= Release{4, 1, 7} || (release->front() == 5 && *release < Release{5, 0, 4}));
}

bool starts_under_srun_without_pmix() {
  const auto release = open_mpi_release(mpi_version());
  if (!release || release->front() >= 5) return true;
  // The tool interface lists the components. It is left open, since closing it unloads what MPI_Init needs.
  int provided = 0;
  if (MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) != MPI_SUCCESS) return true;
  return std::ranges::any_of(std::array{"opal_pmix_s1", "opal_pmix_s2", "opal_pmix_cray"}, [](const char* component) {
    int index = 0;
    return MPI_T_category_get_index(component, &index) == MPI_SUCCESS;
  });
}

}  // namespace shardrun
