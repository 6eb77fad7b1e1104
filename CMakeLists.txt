cmake_minimum_required(VERSION 3.22)
project(tensord VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "A gRPC service that computes on tensors")

option(TENSORD_BUILD_TESTS "Build the tests and benchmarks" OFF)

include(cmake/Toolchain.cmake)

add_subdirectory(kernels)
foreach(folder proto client server)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(TENSORD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
