find_package(absl REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/Grpc.cmake)

add_custom_target(generated_headers)

# Debian 12's has a template that Clang rejects unless it waits for a use, and adds to null pointers.
function(tensord_use_rapidjson target)
  find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
  target_include_directories(${target} SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_compile_options(${target} PRIVATE -fdelayed-template-parsing
      -Wno-delayed-template-parsing-in-cxx20 -fno-sanitize=pointer-overflow)
  endif()
endfunction()

add_subdirectory(host)
add_subdirectory(scheduling)
add_subdirectory(engine)
add_subdirectory(formats)
add_subdirectory(models)
add_subdirectory(sessions)
add_subdirectory(doors)
add_subdirectory(inference)
add_subdirectory(http)
add_subdirectory(rpc)

add_library(tensord_server server.cc)
target_link_libraries(tensord_server PUBLIC tensord_http tensord_rpc)

add_executable(tensord check.cc flags.cc main.cc)
target_link_libraries(tensord PRIVATE tensord_server absl::flags absl::flags_parse)
