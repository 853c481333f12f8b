#include "ops/common/expression/recorded_key.hpp"

#include "array/subscript.hpp"
#include "ops/common/expression/options.hpp"
#include "storage/file_names.hpp"

namespace shardrun::expression {
namespace {

namespace fs = std::filesystem;

struct KeyText {
  std::string mark;  // "@" for a list of files
  fs::path files;
  std::string path;
  std::string subscript;

  static KeyText of(const std::string& text) {
    const std::string name = without_subscript(text);
    const InputText input = InputText::parse(name);
    const std::size_t marked = input.files.starts_with('@') ? 1 : 0;
    return {input.files.substr(0, marked), input.files.substr(marked), input.path, text.substr(name.size())};
  }

  // An absolute name holds everywhere.
  std::string moved(const fs::path& from, const fs::path& to) const {
    std::error_code failure;
    const fs::path folder = fs::proximate(from / files.parent_path(), to, failure);
    const fs::path name = files.is_absolute() || failure ? files : (folder / files.filename()).lexically_normal();
    return mark + name.string() + (path.empty() ? "" : ":") + path + subscript;
  }
};

bool names_files(const std::string& text) { return !text.starts_with('<') && names_input(text); }

}  // namespace

std::map<std::string, std::string> record_key(const std::string& by, const std::string& first_input,
                                              const fs::path& folder) {
  if (!names_files(by)) return {{"key", by}};
  const KeyText key = KeyText::of(by);
  std::map<std::string, std::string> record{{"key", key.moved(fs::current_path(), fs::current_path() / folder)}};
  const KeyText data = KeyText::of(first_input);
  // A slice that both have belongs to the data, and later data brings its own.
  if (!key.path.empty() && plain_path(key.files) == plain_path(data.files))
    record["key_path"] = key.path + (key.subscript == data.subscript ? "" : key.subscript);
  return record;
}

std::string key_from_here(const std::string& key, const std::string& result) {
  if (result.empty() || !names_files(key)) return key;
  return KeyText::of(key).moved(fs::weakly_canonical(fs::absolute(result)).parent_path(), fs::current_path());
}

}  // namespace shardrun::expression
