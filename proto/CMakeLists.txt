include(${PROJECT_SOURCE_DIR}/cmake/Grpc.cmake)

# Messages only. The server and the client exchange ByteBuffers, so neither needs gRPC's stubs.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(protos tensord/v1/tensor.proto tensord/v1/compute.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE sources)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.h" OUTPUT_VARIABLE headers)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc --proto_path=. --proto_path=${Protobuf_INCLUDE_DIR}
          --cpp_out=${generated} ${protos}
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_library(tensord_proto
  ${sources}
  attr_codec.cc
  byte_reader.cc
  chunk_writer.cc
  graph_file.cc
  json_scanner.cc
  message_scanner.cc
  npy.cc
  payloads.cc
  spec_codec.cc
  tensor_codec.cc
  tensor_values.cc
  wire.cc
  wire_writer.cc)
add_library(tensord::proto ALIAS tensord_proto)
target_include_directories(tensord_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(tensord_proto PUBLIC tensord_core gRPC::grpc++ protobuf::libprotobuf)
