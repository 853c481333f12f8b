// Reads a file's footer, and checks what it claims against the file.
#pragma once

#include "formats/parquet/decoder.hpp"
#include "storage/failure.hpp"

namespace shardrun::parquet {

std::unique_ptr<Footer> parse_footer(ReadBytes read, Index file_bytes);

// Turns the exceptions of Arrow and Thrift into a Failure.
[[noreturn]] void rethrow_as_failure(std::string_view damaged_part);

}  // namespace shardrun::parquet
