find_package(absl REQUIRED)

add_subdirectory(cpp)
add_subdirectory(cli)
if(TENSORD_BUILD_TESTS)
  add_subdirectory(examples/cpp)
endif()
