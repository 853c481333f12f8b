#include "storage/folder_walk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "core/error.hpp"

namespace shardrun {
namespace {

struct FolderWalk {
  const std::string& top;
  const EntryVisitor& visit;
  std::vector<std::pair<dev_t, ino_t>> links_taken;  // to the present folder

  // `prefix` is empty, or ends in a slash.
  void walk(int parent, const char* name, const std::string& prefix) {
    const auto unreadable = [&] { return bad_input("cannot read the folder {}/{}: {}", top, prefix, system_reason()); };
    const int descriptor = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(descriptor < 0 ? nullptr : ::fdopendir(descriptor), ::closedir);
    if (!folder) throw unreadable();
    while (true) {
      errno = 0;
      const dirent* entry = ::readdir(folder.get());  // NOLINT(concurrency-mt-unsafe): the stream is this thread's own
      if (entry == nullptr && errno != 0) throw unreadable();
      if (entry == nullptr) return;
      if (entry->d_name[0] != '.') look_at(descriptor, *entry, prefix + entry->d_name);
    }
  }

  void look_at(int folder, const dirent& entry, const std::string& key) {
    if (entry.d_type == DT_DIR) return walk(folder, entry.d_name, key + '/');
    struct stat status{};
    if (entry.d_type == DT_REG || ::fstatat(folder, entry.d_name, &status, 0) != 0 || !S_ISDIR(status.st_mode))
      return visit(folder, entry.d_name, key);
    const std::pair target(status.st_dev, status.st_ino);
    if (std::ranges::count(links_taken, target) > 0) throw bad_input("the link {}/{} leads in a circle", top, key);
    links_taken.push_back(target);
    walk(folder, entry.d_name, key + '/');
    links_taken.pop_back();
  }
};

}  // namespace

void for_each_file_below(const std::string& top, const EntryVisitor& visit) {
  FolderWalk{top, visit}.walk(AT_FDCWD, top.c_str(), "");
}

}  // namespace shardrun
