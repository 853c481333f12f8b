# Compiled in every build of the tests, so that it cannot rot unseen. docs/import.md says how to run it.
add_library(fuzz_import OBJECT import_fuzz.cpp)
target_link_libraries(fuzz_import PRIVATE shardrun_import)
