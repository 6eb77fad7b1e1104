find_package(GTest REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# tensord_test(NAME SOURCES ... [LIBRARIES ...]) makes a GoogleTest program. Optimising test code
# takes longer than running it.
function(tensord_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE tensord_testing GTest::gmock_main ${ARG_LIBRARIES})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(FILTER folders EXCLUDE REGEX "^(arm|install)/|^CMakeLists.txt$")
if(TENSORD_TEST_FOLDERS)
  list(FILTER folders INCLUDE REGEX ${TENSORD_TEST_FOLDERS})
endif()
foreach(file ${folders})
  get_filename_component(folder ${file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
