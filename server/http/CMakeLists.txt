find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tensord_http
  body.cc door.cc http_call.cc http_server.cc infer_handler.cc json_reader.cc json_writer.cc
  routes.cc)
tensord_use_rapidjson(tensord_http)
target_link_libraries(tensord_http
  PUBLIC tensord_inference
  PRIVATE Boost::headers OpenSSL::SSL ZLIB::ZLIB)
