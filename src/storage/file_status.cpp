#include "storage/file_status.hpp"

#include <sys/stat.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

namespace shardrun {

FileStatus FileStatus::of(const std::string& file) {
  std::error_code ignored;
  FileStatus found{std::filesystem::weakly_canonical(std::filesystem::absolute(file), ignored)};
  if (struct stat status{}; ::stat(file.c_str(), &status) == 0) {
    found.bytes = status.st_size;
  }
  return found;
}

std::string digest_of(const std::string& text) {
  return to_string(boost::uuids::name_generator_sha1(boost::uuids::uuid{})(text.data(), text.size()));
}

}  // namespace shardrun
