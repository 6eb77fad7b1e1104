add_library(tensord_formats
  file_bytes.cc
  graph_codec.cc
  mapped_file.cc
  script.cc
  table.cc)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
target_include_directories(tensord_formats SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(tensord_formats PUBLIC tensord_engine tensord_proto)

add_subdirectory(onnx)
add_subdirectory(triton)
