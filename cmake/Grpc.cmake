# A current protobuf needs its own package file, which names its libraries. Debian's has none.
set(protobuf_MODULE_COMPATIBLE ON)
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)

# tensord_messages(TARGET FILE) makes a library of the messages in FILE, a .proto of this folder. The
# server alone uses them, and includes them by their path from the root.
function(tensord_messages target file)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  string(REGEX REPLACE "proto$" "pb" stem ${PROJECT_BINARY_DIR}/generated/${path})
  add_custom_command(
    OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc --proto_path=. --cpp_out=${PROJECT_BINARY_DIR}/generated ${path}
    DEPENDS ${file}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_library(${target} ${stem}.cc)
  target_link_libraries(${target} PUBLIC tensord_proto)
  add_custom_target(${target}_headers DEPENDS ${stem}.h)
  add_dependencies(${target} ${target}_headers)
  add_dependencies(generated_headers ${target}_headers)
endfunction()
