# Under the policies of 3.25, its own FindCUDAToolkit fails on CUDA 12 and later.
cmake_minimum_required(VERSION 3.24)
project(shardrun VERSION 0.1.0 LANGUAGES C CXX)

set(SHARDRUN_CUDA AUTO CACHE STRING "Build the GPU back end: AUTO, ON or OFF")
set(SHARDRUN_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
option(SHARDRUN_UNITY "Compile each folder of src/ as one unit" ON)
option(SHARDRUN_PYTHON "Build the Python package" OFF)
option(SHARDRUN_TESTS "Build the unit tests" OFF)
option(SHARDRUN_BENCH "Build the benchmarks" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The program and the shared library link the same objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Contraction into FMA would give other bits on other hardware. The other two flags change no value.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math;-Wall;-Wextra;-Wno-missing-field-initializers>")

include(cmake/Cuda.cmake)
include(cmake/Sanitize.cmake)
include(cmake/Libraries.cmake)

add_subdirectory(kernels)
add_subdirectory(src)
include(cmake/Parquet.cmake)

if(SHARDRUN_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/library)
  add_subdirectory(tests/fuzz)
endif()
if(SHARDRUN_BENCH AND shardrun_has_cuda)
  add_subdirectory(bench)
endif()

include(cmake/Install.cmake)
if(SHARDRUN_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Package.cmake)
