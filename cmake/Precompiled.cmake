# Library headers are about half of the time that a source takes to compile, so they are parsed
# once for each set of compiler options.

# They must be the headers that the sources get, where the system has others too.
include(${CMAKE_CURRENT_LIST_DIR}/Grpc.cmake)
find_package(absl REQUIRED)

set(TENSORD_COMMON_HEADERS
  <algorithm> <array> <atomic> <chrono> <cmath> <complex> <deque> <functional> <map> <memory>
  <mutex> <numeric> <optional> <set> <span> <string> <variant> <vector>
  <absl/container/flat_hash_map.h> <absl/container/inlined_vector.h>
  <absl/functional/function_ref.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
  <absl/strings/str_format.h>)

# tensord_header_set(NAME [OPTIONS ...] [HEADERS ...] [LIBRARIES ...]) makes the target
# tensord_headers_NAME.
function(tensord_header_set name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "OPTIONS;HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_library(tensord_headers_${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_compile_options(tensord_headers_${name} PRIVATE ${ARG_OPTIONS})
  target_link_libraries(tensord_headers_${name} PRIVATE absl::base ${ARG_LIBRARIES})
  target_precompile_headers(tensord_headers_${name} PRIVATE ${TENSORD_COMMON_HEADERS} ${ARG_HEADERS})
endfunction()

function(tensord_use_header_sets directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    if(NOT type MATCHES "EXECUTABLE|STATIC_LIBRARY")
      continue()
    elseif(-O0 IN_LIST options)
      if(NOT libraries MATCHES gmock_main)
        continue()
      endif()
      set(name tests)
    elseif(libraries MATCHES "protobuf|tensord_(proto|client|formats|inference|models|onnx|rpc)(;|$)")
      set(name messages)
    else()
      set(name common)
    endif()
    target_compile_options(${target} PRIVATE -fpch-preprocess)
    target_precompile_headers(${target} REUSE_FROM tensord_headers_${name})
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child ${children})
    tensord_use_header_sets(${child})
  endforeach()
endfunction()

tensord_header_set(common)
tensord_header_set(messages HEADERS <filesystem> <google/protobuf/struct.pb.h>
                   LIBRARIES protobuf::libprotobuf)
tensord_header_set(tests OPTIONS -O0 -DGTEST_HAS_PTHREAD=1 HEADERS <gmock/gmock.h>)
tensord_use_header_sets(${PROJECT_SOURCE_DIR})
