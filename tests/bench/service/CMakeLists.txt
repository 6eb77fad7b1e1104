find_package(absl REQUIRED)

add_executable(echo_server echo_server.cc)
target_link_libraries(echo_server PRIVATE tensord_host tensord_proto)

add_executable(service_bench raw_caller.cc service_bench.cc)
target_link_libraries(service_bench PRIVATE tensord_client absl::flags absl::flags_parse)
