add_library(tensord_formats
  file_bytes.cc
  graph_codec.cc
  mapped_file.cc
  script.cc
  table.cc)
tensord_use_rapidjson(tensord_formats)
target_link_libraries(tensord_formats PUBLIC tensord_engine tensord_proto)

add_subdirectory(onnx)
add_subdirectory(triton)
