// The exceptions that the library throws.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

// What the shared library exports. Everything else in it is hidden.
#define SHARDRUN_API __attribute__((visibility("default")))

namespace shardrun {

// How a call ended. The program exits with these numbers.
enum class Exit : std::uint8_t { done = 0, failure = 1, bad_input = 2, stopped = 75 };

class SHARDRUN_API Error : public std::runtime_error {
 public:
  Error(Exit code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Exit code() const { return code_; }

 private:
  Exit code_;
};

// How a Session throws an Error whose cause is an option or the data.
class SHARDRUN_API BadInput : public Error {
 public:
  explicit BadInput(const std::string& message) : Error(Exit::bad_input, message) {}
};

}  // namespace shardrun
