foreach(name baselines expression histogram kernels transfer)
  add_executable(bench_${name} ${name}.cu)
  target_link_libraries(bench_${name} PRIVATE shardrun_kernels Threads::Threads)
endforeach()
