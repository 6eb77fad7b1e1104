cmake_minimum_required(VERSION 3.22)
project(tensord VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "A gRPC service that computes on tensors")

option(TENSORD_BUILD_TESTS "Build the tests and benchmarks" OFF)

include(cmake/Toolchain.cmake)

add_subdirectory(kernels)
add_subdirectory(proto)
add_subdirectory(client)

# A project that embeds this one gets the libraries alone.
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(server)
  include(cmake/Install.cmake)
endif()

if(TENSORD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# GCC reads a header as text if its precompiled form was made with other options. Clang fails.
if(PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  include(cmake/Precompiled.cmake)
endif()
