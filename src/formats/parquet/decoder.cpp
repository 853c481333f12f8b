#include "formats/parquet/decoder.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "core/error.hpp"

namespace shardrun::parquet {
namespace {

struct Module {
  const Decoder* decoder = nullptr;
  std::string problem;
};

// The folder of the program or shared library that holds this code.
std::filesystem::path own_folder() {
  static const char anchor = 0;
  Dl_info object{};
  const bool is_named =
      ::dladdr(&anchor, &object) != 0 && std::string_view(object.dli_fname).find(".so") != std::string_view::npos;
  std::error_code unknown;
  return std::filesystem::canonical(is_named ? object.dli_fname : "/proc/self/exe", unknown).parent_path();
}

// A path is tried only if it exists, so that the loader's message names the real cause.
Module load_module() {
  const std::filesystem::path own = own_folder();
  std::filesystem::path path = "libshardrun_parquet.so";
  for (const auto& folder : {own / "parquet", own / "shardrun", own / SHARDRUN_BIN_TO_LIB / "shardrun"}) {
    if (std::error_code absent; std::filesystem::exists(folder / path, absent)) {
      path = folder / path;
      break;
    }
  }
  void* library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : ::dlsym(library, "shardrun_parquet_decoder_2");
  if (entry != nullptr) return {.decoder = reinterpret_cast<decltype(&shardrun_parquet_decoder_2)>(entry)()};
  const std::string reason = ::dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread
  if (path.has_parent_path()) return {.problem = "shardrun's Parquet module does not load: " + reason};
  return {.problem =
              "this shardrun was built without Parquet support; build it with scripts/build, or with Arrow's Parquet "
              "library and -DSHARDRUN_PARQUET=ON"};
}

}  // namespace

const Decoder& load_decoder(const std::string& file) {
  static const Module module = load_module();
  if (module.decoder == nullptr) throw bad_input("{} is a Parquet file, but {}", file, module.problem);
  return *module.decoder;
}

}  // namespace shardrun::parquet
