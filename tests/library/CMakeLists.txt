# tests/test_library.py runs it. It finds the shared library beside itself, so that both can be copied elsewhere.
add_executable(library_caller caller.cpp)
target_link_libraries(library_caller PRIVATE shardrun::shardrun MPI::MPI_CXX)
set_target_properties(library_caller PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

# For the linters. tests/test_install.py builds it as a user would.
add_executable(example_ensemble EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/ensemble.cpp)
target_link_libraries(example_ensemble PRIVATE shardrun::shardrun MPI::MPI_CXX)
