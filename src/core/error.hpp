// Makes the errors that reach the user.
#pragma once

#include <fmt/format.h>

#include <system_error>

#include "shardrun/error.hpp"

namespace shardrun {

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
  } catch (...) {
    return failure("an exception of unknown type was thrown");
  }
}

}  // namespace shardrun
