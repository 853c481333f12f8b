# What `cmake --install` copies, and where the installed program and library look for theirs.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS shardrun)
install(TARGETS shardrun_shared EXPORT shardrun INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/shardrun TYPE INCLUDE)

# For find_package(shardrun). The library's dependencies are private, so the exported target is all that it needs.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardrun)
install(EXPORT shardrun NAMESPACE shardrun:: FILE shardrunConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(shardrunConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/shardrunConfigVersion.cmake DESTINATION ${package_folder})

# Libraries from modules or conda are then found with no LD_LIBRARY_PATH.
set_target_properties(shardrun shardrun_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# Else CMake pads the path in the build folder with empty entries, which stand for the working directory.
set_target_properties(shardrun shardrun_shared PROPERTIES BUILD_WITH_INSTALL_RPATH ON)

# NCCL is loaded at run time, so the linker would not record where it is.
if(shardrun_has_cuda)
  cmake_path(GET NCCL_LIBRARY PARENT_PATH nccl_folder)
  cmake_path(IS_PREFIX PROJECT_SOURCE_DIR ${nccl_folder} NORMALIZE nccl_is_in_checkout)
  if(nccl_is_in_checkout)
    # scripts/build put it there, and the installation must outlive the checkout. The link serves until then.
    file(REAL_PATH ${NCCL_LIBRARY} nccl_file)
    install(FILES ${nccl_file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/shardrun RENAME libnccl.so.2)
    file(CREATE_LINK ${nccl_folder} ${PROJECT_BINARY_DIR}/nccl SYMBOLIC)
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET shardrun APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib}/shardrun $ORIGIN/nccl)
    set_property(TARGET shardrun_shared APPEND PROPERTY INSTALL_RPATH $ORIGIN/shardrun $ORIGIN/nccl)
  elseif(NOT nccl_folder IN_LIST CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES)
    set_property(TARGET shardrun shardrun_shared APPEND PROPERTY INSTALL_RPATH ${nccl_folder})
  endif()
endif()

# Laid out as in the checkout, so that the links between the pages hold.
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(DIRECTORY jobs slurm TYPE DOC USE_SOURCE_PERMISSIONS FILES_MATCHING PATTERN *.toml PATTERN *.sbatch)

install(FILES ${PROJECT_BINARY_DIR}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME shardrun)
add_custom_command(OUTPUT completion.bash COMMAND shardrun completion > completion.bash DEPENDS shardrun VERBATIM)
add_custom_target(completion ALL DEPENDS completion.bash)
