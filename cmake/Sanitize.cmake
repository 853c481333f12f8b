# Instruments the C++ code as SHARDRUN_SANITIZE asks. Every finding ends the program.
if(NOT SHARDRUN_SANITIZE)
  return()
endif()

# More optimisation or debugging information would take far longer to compile.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${SHARDRUN_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer;-O1;-g1>")
add_link_options(-fsanitize=${SHARDRUN_SANITIZE})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # As shared libraries, ASan must be loaded first, and UBSan beside it ignores log_path.
  add_link_options(-static-libasan -static-libubsan)
  add_link_options("LINKER:--export-dynamic-symbol=__*san_*") # for the Parquet module
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-maybe-uninitialized>) # false alarms in <regex>
endif()
if(SHARDRUN_SANITIZE MATCHES "address")
  # An index past the end of a span often stays inside the buffer, where ASan sees nothing.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
