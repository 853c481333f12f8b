# The Debian package that `cpack` makes.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Local build" CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "reduce, scan, sum of squares, add and k-means over HDF5 data")
set(CPACK_PACKAGE_DESCRIPTION "Each MPI rank works on a shard of the rows, on a GPU or on the CPU.
Jobs run under mpirun or are submitted to Slurm.
The package includes the C++ library and its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What is started or loaded at run time, which dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "hdf5-filter-plugin, hdf5-filter-plugin-blosc-serial")
# srun --mpi=pmix loads libpmix.so, which only the development package has.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, slurm-client, libpmix-dev")
if(shardrun_has_cuda AND NOT nccl_is_in_checkout)
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", libnccl2 (>= 2.26)")
endif()

include(CPack)
