target_sources(shardrun_kernels PRIVATE kernels.cpp)
