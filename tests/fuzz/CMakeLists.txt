# Compiled in every build of the tests, so that they cannot rot unseen. docs/import.md and docs/formats.md say how to
# run them.
add_library(fuzz_import OBJECT import_fuzz.cpp)
target_link_libraries(fuzz_import PRIVATE shardrun_library)

add_library(fuzz_plain_formats OBJECT plain_formats_fuzz.cpp)
target_link_libraries(fuzz_plain_formats PRIVATE shardrun_library)

add_library(fuzz_zarr OBJECT zarr_fuzz.cpp)
target_link_libraries(fuzz_zarr PRIVATE shardrun_library)
