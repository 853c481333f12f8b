file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
add_library(shardrun_kernels STATIC buffer.cpp ${cpu_sources})
target_include_directories(shardrun_kernels PUBLIC ${PROJECT_SOURCE_DIR})
# No vector may cross a call, since functions for other instruction sets would pass it in other places. with_simd()
# inlines them all, but only where the compiler optimises, so it must do that even in a debug build.
set_property(SOURCE ${cpu_sources} APPEND PROPERTY COMPILE_OPTIONS
  -Wno-psabi $<$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:-O2>)
# Scores are estimates, and their error bound holds with or without FMA.
set_property(SOURCE cpu/kmeans/scores.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)

# Compiled in every build, so that it cannot rot unseen.
add_library(shardrun_no_gpu OBJECT no_gpu.cpp)
target_include_directories(shardrun_no_gpu PRIVATE ${PROJECT_SOURCE_DIR})

if(shardrun_has_cuda)
  file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(shardrun_kernels PRIVATE ${cuda_sources})
  target_compile_definitions(shardrun_kernels PUBLIC SHARDRUN_HAS_CUDA)
  target_link_libraries(shardrun_kernels PUBLIC CUDA::cudart_static)
else()
  target_sources(shardrun_kernels PRIVATE $<TARGET_OBJECTS:shardrun_no_gpu>)
endif()
