# A user's project. scripts/check-install copies it out of the checkout and builds it both ways.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(TENSORD_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tensord GIT_REPOSITORY ${TENSORD_GIT_URL} GIT_TAG ${TENSORD_GIT_TAG})
  FetchContent_MakeAvailable(tensord)
else()
  find_package(tensord 0.1 REQUIRED)
endif()

add_executable(remote remote.cc)
target_link_libraries(remote PRIVATE tensord::client)

add_executable(in_process in_process.cc)
target_link_libraries(in_process PRIVATE tensord::kernels)
