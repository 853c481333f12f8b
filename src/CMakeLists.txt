# Everything below the program's own folder is one library. tests/test_layers.py checks which folder may include which.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|formats/parquet/arrow)/")
add_library(shardrun_library STATIC ${library_sources})
target_include_directories(shardrun_library PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(shardrun_library PUBLIC SHARDRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardrun_library
  PUBLIC shardrun_kernels Boost::headers cereal::cereal fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE HDF5::HDF5 Iconv::Iconv MPI::MPI_CXX PkgConfig::CODECS Threads::Threads ${CMAKE_DL_LIBS})

if(shardrun_has_cuda)
  target_compile_definitions(shardrun_library PRIVATE SHARDRUN_NCCL)
  target_include_directories(shardrun_library SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()

file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(shardrun ${program_sources})
target_include_directories(shardrun_library SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(shardrun PRIVATE shardrun_library Boost::program_options MPI::MPI_CXX)

# Open MPI is loaded when it is first used, as comm/mpi.hpp explains, so the linker must not record it.
target_link_options(shardrun_library INTERFACE LINKER:--as-needed)
set_property(SOURCE comm/mpi_library.cpp APPEND PROPERTY COMPILE_DEFINITIONS SHARDRUN_MPI_SONAME="${mpi_soname}")

# The shared library exports what include/shardrun/ declares, and hides the rest.
add_library(shardrun_shared SHARED $<TARGET_OBJECTS:shardrun_library>)
add_library(shardrun::shardrun ALIAS shardrun_shared)
target_link_libraries(shardrun_shared PRIVATE shardrun_library)
target_link_options(shardrun_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_compile_features(shardrun_shared INTERFACE cxx_std_20)
target_include_directories(shardrun_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(shardrun_shared PROPERTIES
  OUTPUT_NAME shardrun EXPORT_NAME shardrun LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(template_file ${PROJECT_SOURCE_DIR}/slurm/submit.sbatch.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template_file})
file(READ ${template_file} script_template)
configure_file(cli/script_template.hpp.in script_template.hpp @ONLY)
target_include_directories(shardrun PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# With SHARDRUN_UNITY, each folder is compiled as one unit, in a fraction of the time.
set_target_properties(shardrun_library shardrun PROPERTIES UNITY_BUILD ${SHARDRUN_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS library_sources program_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder)
  if(folder MATCHES "^ops/" AND NOT folder MATCHES "common|kmeans")  # these folders hold a file or two each
    set(folder ops)
  endif()
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
