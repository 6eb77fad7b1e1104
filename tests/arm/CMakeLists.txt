# The kernels and their tests without gRPC, for scripts/check-arm.
cmake_minimum_required(VERSION 3.22)
project(tensord_arm LANGUAGES C CXX)

get_filename_component(PROJECT_SOURCE_DIR ../.. ABSOLUTE)
set(CMAKE_BUILD_TYPE Cross)
set(CMAKE_CXX_FLAGS_CROSS -O1)
include(${PROJECT_SOURCE_DIR}/cmake/Toolchain.cmake)
add_subdirectory(${PROJECT_SOURCE_DIR}/kernels kernels)

enable_testing()
set(TENSORD_TEST_FOLDERS "^(kernels|support)/")
add_subdirectory(${PROJECT_SOURCE_DIR}/tests tests)
target_compile_definitions(tensord_testing PRIVATE TENSORD_EMULATED)
