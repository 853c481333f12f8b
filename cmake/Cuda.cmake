# Enables CUDA as SHARDRUN_CUDA asks, finds NCCL, and sets shardrun_has_cuda.
set(shardrun_has_cuda ${SHARDRUN_CUDA})
set(own_toolkit ${PROJECT_SOURCE_DIR}/.cuda) # from scripts/setup, which cannot tell pip of it
if(SKBUILD AND EXISTS ${own_toolkit}/bin/nvcc AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${own_toolkit}/bin/nvcc CACHE FILEPATH "")
  set(CUDAToolkit_ROOT ${own_toolkit} CACHE PATH "")
  set(NCCL_ROOT ${own_toolkit} CACHE PATH "")
endif()
if(SHARDRUN_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(shardrun_has_cuda ${CMAKE_CUDA_COMPILER})
endif()
if(NOT shardrun_has_cuda)
  message(STATUS "Building without CUDA")
  return()
endif()

# The program may be run on other GPUs than this machine's. Code for 90a runs on Hopper alone, and a driver refuses the
# PTX of a toolkit newer than itself, so every family gets machine code.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90a-real;80-virtual")
  enable_language(CUDA)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CACHE STRING "The GPUs to compile for" FORCE)
else()
  enable_language(CUDA)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20) # unknown to CMake before 3.25.2
find_package(CUDAToolkit 12 REQUIRED)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--extended-lambda;--expt-relaxed-constexpr;--no-compress;-Xcompiler=-ffp-contract=off>")

set(nccl_hints ${NCCL_ROOT} $ENV{NCCL_ROOT} ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR})
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_hints} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY nccl HINTS ${nccl_hints} PATH_SUFFIXES lib lib64)
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  message(FATAL_ERROR "The GPU back end needs NCCL, which was not found. Set the variable NCCL_ROOT to its folder, "
                      "or build for the CPU alone with -DSHARDRUN_CUDA=OFF. pip reads such options from CMAKE_ARGS.")
endif()
