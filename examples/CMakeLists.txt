# A project of its own, which uses an installed shardrun:
#   cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples
cmake_minimum_required(VERSION 3.24)
project(shardrun_examples LANGUAGES CXX)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
find_package(shardrun 0.1 REQUIRED)

add_executable(ensemble ensemble.cpp)
target_link_libraries(ensemble PRIVATE shardrun::shardrun MPI::MPI_CXX)
