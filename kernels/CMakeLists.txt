add_library(shardrun_kernels STATIC buffer.cpp cpu/backend.cpp cpu/narrow.cpp cpu/simd.cpp cpu/statistics/columns.cpp
                                    cpu/statistics/rows.cpp)
add_subdirectory(cpu/kmeans)
target_include_directories(shardrun_kernels PUBLIC ${PROJECT_SOURCE_DIR})

# Compiled in every build, so that it cannot rot unseen.
add_library(shardrun_no_gpu OBJECT no_gpu.cpp)
target_include_directories(shardrun_no_gpu PRIVATE ${PROJECT_SOURCE_DIR})

if(shardrun_has_cuda)
  target_sources(shardrun_kernels PRIVATE cuda/backend.cu cuda/kmeans/kernels.cu cuda/kmeans/rows.cu
                                          cuda/kmeans/search.cu cuda/kmeans/training.cu)
  target_compile_definitions(shardrun_kernels PUBLIC SHARDRUN_HAS_CUDA)
  target_link_libraries(shardrun_kernels PUBLIC CUDA::cudart_static)
else()
  target_sources(shardrun_kernels PRIVATE $<TARGET_OBJECTS:shardrun_no_gpu>)
endif()
