// The few structures of the HDF5 file format that are read without the library: the superblock, the messages in an
// object's header, and objects of the global heap. Damage throws a Failure.
#pragma once

#include <optional>
#include <span>

#include "formats/hdf5/hdf5.hpp"
#include "storage/file.hpp"

namespace shardrun::h5 {

// Takes little-endian fields from the front of some bytes.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  Index left() const { return std::ssize(rest_); }
  std::string_view bytes(Index count);
  std::string_view text();  // up to a null byte
  // A field whose bits are all set stands for "undefined" or "unlimited", and gives no_index.
  Index number_or_unlimited(Index width);
  Index number(Index width);

 private:
  std::string_view rest_;
};

struct Superblock {
  Index base = 0;  // from which addresses count
  Index address_bytes = 8;
  Index length_bytes = 8;
  bool is_open_for_writing = false;  // only the newest version says
  bool is_open_for_swmr = false;

  // Nothing if the file has no signature.
  static std::optional<Superblock> of(const File& file);
};

enum class MessageKind : std::uint8_t {
  dataspace = 1,
  link_info = 2,
  datatype = 3,
  fill_value = 5,
  external_files = 7,
  layout = 8,
  continuation = 16,
  symbol_table = 17
};

struct Message {
  MessageKind kind;
  bool is_shared;  // then the bytes only say where the message is kept
  std::string bytes;
};

class FormatReader {
 public:
  FormatReader(const File& file, const Superblock& superblock, Index file_bytes)
      : file_(file), superblock_(superblock), file_bytes_(file_bytes) {}

  const Superblock& superblock() const { return superblock_; }

  // The first message of any of these kinds in the object header at `address`.
  std::optional<Message> find_message(Index address, std::initializer_list<MessageKind> kinds) const;
  std::string heap_object(Index collection_address, Index number) const;
  // From a dataspace message that is not shared.
  Shape extent_in(const Message& dataspace) const;

 private:
  std::string read(Index address, Index bytes) const;
  std::string read_up_to(Index address, Index bytes) const;

  const File& file_;
  Superblock superblock_;
  Index file_bytes_;
};

// The checksum of HDF5's metadata: Jenkins's lookup3 hash.
std::uint32_t metadata_checksum(std::string_view bytes);

}  // namespace shardrun::h5
