find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

add_library(tensord_http
  body.cc door.cc http_call.cc http_server.cc infer_handler.cc json_reader.cc json_writer.cc
  routes.cc)
target_include_directories(tensord_http SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(tensord_http
  PUBLIC tensord_inference
  PRIVATE Boost::headers OpenSSL::SSL ZLIB::ZLIB)
