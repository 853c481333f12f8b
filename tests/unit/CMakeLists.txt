find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE shardrun_library GTest::gtest_main HDF5::HDF5)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${SHARDRUN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
# It defines how kernels run, which the other files must not see.
set_property(SOURCE operation_test.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
gtest_discover_tests(unit_tests)
