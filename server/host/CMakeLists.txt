find_package(absl REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(metrics REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_package(spdlog REQUIRED)

add_library(tensord_host
  acceptor.cc byte_size.cc logging.cc memory_guard.cc metrics.cc resources.cc sockets.cc
  tls.cc token.cc)
target_include_directories(tensord_host PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tensord_host
  PUBLIC absl::statusor absl::strings absl::time spdlog::spdlog tensord_scheduling
  PRIVATE absl::str_format gRPC::grpc++ OpenSSL::SSL PkgConfig::metrics protobuf::libprotobuf)
