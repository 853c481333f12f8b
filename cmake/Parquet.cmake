# The module that reads Parquet with Arrow's library, which is either installed as a package or part of a pyarrow wheel.
set(SHARDRUN_PARQUET AUTO CACHE STRING "Read Parquet files: AUTO, ON or OFF")
set(SHARDRUN_PYARROW "" CACHE PATH "The folder of a pyarrow from PyPI, whose libraries then read Parquet")

include(GNUInstallDirs)
set(module_folder ${PROJECT_BINARY_DIR}/parquet)
set(installed_module_folder ${CMAKE_INSTALL_LIBDIR}/shardrun)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(shardrun_library PRIVATE SHARDRUN_BIN_TO_LIB="${bin_to_lib}")

if(SKBUILD AND SHARDRUN_PARQUET)
  # pip installs it for the build, each time in another folder.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
                  OUTPUT_VARIABLE SHARDRUN_PYARROW ERROR_QUIET)
endif()
if(SHARDRUN_PARQUET AND NOT SHARDRUN_PYARROW)
  find_package(Parquet CONFIG QUIET)
endif()
if(NOT SHARDRUN_PARQUET OR (NOT SHARDRUN_PYARROW AND NOT Parquet_VERSION VERSION_GREATER_EQUAL 25))
  if(SHARDRUN_PARQUET AND NOT SHARDRUN_PARQUET STREQUAL AUTO)
    message(FATAL_ERROR "Parquet needs Arrow's Parquet library 25 or later, or SHARDRUN_PYARROW")
  endif()
  message(STATUS "Building without Parquet")
  file(REMOVE_RECURSE ${module_folder})
  return()
endif()

file(GLOB module_sources CONFIGURE_DEPENDS src/formats/parquet/arrow/*.cpp)
add_library(shardrun_parquet MODULE ${module_sources})
target_include_directories(shardrun_parquet PRIVATE . include src)
target_link_libraries(shardrun_parquet PRIVATE fmt::fmt)
set_target_properties(shardrun_parquet PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${module_folder} UNITY_BUILD ${SHARDRUN_UNITY} CXX_VISIBILITY_PRESET hidden
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
add_dependencies(shardrun shardrun_parquet)
install(TARGETS shardrun_parquet DESTINATION ${installed_module_folder})

if(NOT SHARDRUN_PYARROW)
  target_link_libraries(shardrun_parquet PRIVATE Parquet::parquet_shared)
  return()
endif()

# The wheel's libraries need no Python. They are linked beside the module, and an installation gets copies.
target_include_directories(shardrun_parquet SYSTEM PRIVATE ${SHARDRUN_PYARROW}/include)
file(MAKE_DIRECTORY ${module_folder})
foreach(name parquet arrow)
  file(GLOB library CONFIGURE_DEPENDS ${SHARDRUN_PYARROW}/lib${name}.so.????)
  if(NOT library)
    message(FATAL_ERROR "SHARDRUN_PYARROW is ${SHARDRUN_PYARROW}, which has no lib${name}")
  endif()
  cmake_path(GET library FILENAME file_name)
  file(CREATE_LINK ${library} ${module_folder}/${file_name} SYMBOLIC)
  target_link_libraries(shardrun_parquet PRIVATE ${module_folder}/${file_name})
  install(FILES ${library} DESTINATION ${installed_module_folder})
endforeach()
file(GLOB arrow_licences ${SHARDRUN_PYARROW}-*.dist-info/licenses/*)
install(FILES ${arrow_licences} DESTINATION ${installed_module_folder}/arrow-licences)
