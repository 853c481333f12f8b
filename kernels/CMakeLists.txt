add_library(shardrun_kernels STATIC buffer.cpp cpu/assign.cpp cpu/backend.cpp cpu/simd.cpp)
target_include_directories(shardrun_kernels PUBLIC ${PROJECT_SOURCE_DIR})

if(shardrun_has_cuda)
  target_sources(shardrun_kernels PRIVATE cuda/assign.cu cuda/backend.cu)
  target_link_libraries(shardrun_kernels PUBLIC CUDA::cudart_static)
else()
  target_sources(shardrun_kernels PRIVATE no_gpu.cpp)
endif()
