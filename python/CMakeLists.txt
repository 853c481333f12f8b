# The Python package. The build folder gets one in python/shardrun/, and the component `python` is a wheel's contents.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later with its headers, which Debian has in python3-dev.")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

set(package ${CMAKE_CURRENT_BINARY_DIR}/shardrun)
file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(shardrun_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_include_directories(shardrun_python PRIVATE .)
target_link_libraries(shardrun_python PRIVATE shardrun::shardrun)
set_target_properties(shardrun_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ${SHARDRUN_UNITY}
  INSTALL_RPATH $ORIGIN/lib BUILD_WITH_INSTALL_RPATH ON)

# In a wheel, lib/ holds the program and the libraries. Here links stand for it and for the Python files.
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ../.. ${package}/lib SYMBOLIC)
file(GLOB python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/shardrun shardrun/*.py* shardrun/py.typed)
foreach(file IN LISTS python_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/shardrun/${file} ${package}/${file} SYMBOLIC)
endforeach()

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS shardrun_python DESTINATION shardrun ${in_wheel})
set(binaries $<TARGET_FILE:shardrun> $<TARGET_SONAME_FILE:shardrun_shared>)
if(TARGET shardrun_parquet)
  list(APPEND binaries $<TARGET_FILE:shardrun_parquet>)
  install(FILES ${arrow_licences} DESTINATION shardrun/lib/arrow-licences ${in_wheel})
endif()
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_folder)
find_program(PATCHELF patchelf HINTS ${python_folder} NO_CACHE)
install(CODE "
  set(binaries [[${binaries}]])
  set(PATCHELF [[${PATCHELF}]])
  set(STRIP [[${CMAKE_STRIP}]])
  set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])
  include([[${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake]])" ${in_wheel})
