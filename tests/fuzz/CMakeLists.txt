# Compiled in every build of the tests, so that they cannot rot unseen. docs/formats.md says how to run them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fuzz_targets OBJECT ${sources})
target_link_libraries(fuzz_targets PRIVATE shardrun_library)
