// MPI's interface. Open MPI's library is loaded at the first call, so that one rank runs where there is none, and
// starts sooner where there is. Any other MPI is linked as usual.
#pragma once

#include <mpi.h>

namespace shardrun {

// Whether the process has the library already. If not, it cannot have started MPI.
bool is_mpi_loaded();
// Throws if there is no library.
void* mpi_symbol(const char* name);

}  // namespace shardrun

#ifdef OPEN_MPI

// Each place that names a symbol looks it up once.
#define SHARDRUN_MPI_ADDRESS(name)                              \
  [] {                                                          \
    static void* const address = ::shardrun::mpi_symbol(#name); \
    return address;                                             \
  }()
#define SHARDRUN_MPI(name) (reinterpret_cast<decltype(&::name)>(SHARDRUN_MPI_ADDRESS(name)))

// Open MPI's handles, such as MPI_INT, are the addresses of its variables.
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) (static_cast<type>(SHARDRUN_MPI_ADDRESS(global)))

// A function that is missing here would make the linker record the library, which a test of the wheel notices.
#define MPI_Abort SHARDRUN_MPI(MPI_Abort)
#define MPI_Allgather SHARDRUN_MPI(MPI_Allgather)
#define MPI_Comm_c2f SHARDRUN_MPI(MPI_Comm_c2f)
#define MPI_Comm_dup SHARDRUN_MPI(MPI_Comm_dup)
#define MPI_Comm_f2c SHARDRUN_MPI(MPI_Comm_f2c)
#define MPI_Comm_free SHARDRUN_MPI(MPI_Comm_free)
#define MPI_Comm_rank SHARDRUN_MPI(MPI_Comm_rank)
#define MPI_Comm_size SHARDRUN_MPI(MPI_Comm_size)
#define MPI_Comm_split_type SHARDRUN_MPI(MPI_Comm_split_type)
#define MPI_Comm_test_inter SHARDRUN_MPI(MPI_Comm_test_inter)
#define MPI_Error_string SHARDRUN_MPI(MPI_Error_string)
#define MPI_Finalize SHARDRUN_MPI(MPI_Finalize)
#define MPI_Finalized SHARDRUN_MPI(MPI_Finalized)
#define MPI_Get_library_version SHARDRUN_MPI(MPI_Get_library_version)
#define MPI_Iallgather SHARDRUN_MPI(MPI_Iallgather)
#define MPI_Iallgatherv SHARDRUN_MPI(MPI_Iallgatherv)
#define MPI_Iallreduce SHARDRUN_MPI(MPI_Iallreduce)
#define MPI_Ialltoall SHARDRUN_MPI(MPI_Ialltoall)
#define MPI_Ialltoallv SHARDRUN_MPI(MPI_Ialltoallv)
#define MPI_Ibarrier SHARDRUN_MPI(MPI_Ibarrier)
#define MPI_Ibcast SHARDRUN_MPI(MPI_Ibcast)
#define MPI_Igather SHARDRUN_MPI(MPI_Igather)
#define MPI_Init_thread SHARDRUN_MPI(MPI_Init_thread)
#define MPI_Initialized SHARDRUN_MPI(MPI_Initialized)
#define MPI_Iprobe SHARDRUN_MPI(MPI_Iprobe)
#define MPI_Isend SHARDRUN_MPI(MPI_Isend)
#define MPI_Op_create SHARDRUN_MPI(MPI_Op_create)
#define MPI_Op_free SHARDRUN_MPI(MPI_Op_free)
#define MPI_Recv SHARDRUN_MPI(MPI_Recv)
#define MPI_Reduce_scatter_block SHARDRUN_MPI(MPI_Reduce_scatter_block)
#define MPI_T_category_get_index SHARDRUN_MPI(MPI_T_category_get_index)
#define MPI_T_init_thread SHARDRUN_MPI(MPI_T_init_thread)
#define MPI_Test SHARDRUN_MPI(MPI_Test)
#define MPI_Type_commit SHARDRUN_MPI(MPI_Type_commit)
#define MPI_Type_contiguous SHARDRUN_MPI(MPI_Type_contiguous)
#define MPI_Type_free SHARDRUN_MPI(MPI_Type_free)
#define MPI_Wait SHARDRUN_MPI(MPI_Wait)

#endif
