// Errors that reach the user, with the exit code that they earn.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <system_error>

namespace shardrun {

enum class Exit : std::uint8_t { done = 0, failure = 1, bad_input = 2, stopped = 75 };

class Error : public std::runtime_error {
 public:
  Error(Exit code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Exit code() const { return code_; }

 private:
  Exit code_;
};

// Bad usage or input, whenever it is found.
template <class... Arguments>
Error bad_input(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Exit::bad_input, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

template <class... Arguments>
Error failure(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Exit::failure, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

inline std::string system_reason(int code = errno) { return std::generic_category().message(code); }

// The exception in flight, as the user should see it.
inline Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return failure("out of memory; a lower --memory streams the data instead");
  } catch (const std::exception& error) {
    return failure("{}", error.what());
  }
}

}  // namespace shardrun
