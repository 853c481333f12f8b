# Runs when a wheel is made. It copies `binaries` into the package's lib/, with every library that they are linked with
# but the C and C++ runtimes. Those copies get names of their own, so that they neither stand in for the HDF5, Arrow or
# OpenSSL of another package in the same process, nor give way to them.
cmake_policy(VERSION 3.24)
if(NOT PATCHELF)
  message(FATAL_ERROR "A wheel needs patchelf; `pip install patchelf` gives it.")
endif()
set(folder $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/shardrun/lib)
file(MAKE_DIRECTORY ${folder})

string(REPLACE ":" ";" from_modules "$ENV{LD_LIBRARY_PATH}")
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${binaries} DIRECTORIES ${from_modules}
  RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX twice
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util|gcc_s|stdc\\+\\+)\\.so"
                      "^libmpi") # only the system's suits its mpirun and its network
foreach(name IN LISTS twice_FILENAMES) # as where /lib is a link to /usr/lib
  list(GET twice_${name} 0 library)
  list(APPEND libraries ${library})
endforeach()

function(private_name_of library result)
  cmake_path(GET library FILENAME name)
  string(REGEX REPLACE "^lib" "libshardrun-" name ${name})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

function(patch file)
  execute_process(COMMAND ${PATCHELF} ${ARGN} ${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(copy_as_file original copy)
  file(REAL_PATH ${original} original)
  file(COPY_FILE ${original} ${copy})
  file(CHMOD ${copy} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()

set(renamings "")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  private_name_of(${library} private_name)
  list(APPEND renamings --replace-needed ${name} ${private_name})
endforeach()

foreach(library IN LISTS libraries)
  private_name_of(${library} name)
  copy_as_file(${library} ${folder}/${name})
  patch(${folder}/${name} ${renamings})
  patch(${folder}/${name} --set-soname ${name} --set-rpath $ORIGIN)
endforeach()

foreach(binary IN LISTS binaries)
  cmake_path(GET binary FILENAME name)
  copy_as_file(${binary} ${folder}/${name})
  execute_process(COMMAND ${STRIP} ${folder}/${name} COMMAND_ERROR_IS_FATAL ANY)
  # Open MPI and NCCL are loaded by name. The search takes in the NCCL that pip installs beside the package, and the
  # folders in which the build found them.
  execute_process(COMMAND ${PATCHELF} --print-rpath ${binary} OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE ":" ";" path "${path}")
  list(FILTER path INCLUDE REGEX "^/")
  list(PREPEND path $ORIGIN $ORIGIN/../../nvidia/nccl/lib)
  list(JOIN path ":" path)
  patch(${folder}/${name} ${renamings})
  patch(${folder}/${name} --set-rpath ${path})
endforeach()

# Debian keeps a package's licence under the package's name, and refers to its common licences for the long texts.
find_program(DPKG_QUERY dpkg-query)
if(DPKG_QUERY)
  set(patterns "")
  foreach(library IN LISTS libraries)
    file(REAL_PATH ${library} library)
    string(REGEX REPLACE "^/usr/" "*/" pattern ${library}) # it may be listed under /lib
    list(APPEND patterns ${pattern})
  endforeach()
  execute_process(COMMAND ${DPKG_QUERY} --search ${patterns} OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX REPLACE "[:, ][^\n]*\n" ";" packages "${owners}")
  foreach(package IN LISTS packages)
    if(EXISTS /usr/share/doc/${package}/copyright)
      file(COPY /usr/share/common-licenses DESTINATION ${folder}/licences)
      file(COPY_FILE /usr/share/doc/${package}/copyright ${folder}/licences/${package}.txt)
    endif()
  endforeach()
endif()
