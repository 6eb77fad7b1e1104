find_package(OpenSSL REQUIRED)

add_library(tensord_client
  client.cc
  computation.cc
  connection.cc local_address.cc
  output_collector.cc
  read_file.cc
  session.cc
  session_stream.cc)
add_library(tensord::client ALIAS tensord_client)
target_link_libraries(tensord_client PUBLIC tensord_proto PRIVATE absl::random_random OpenSSL::Crypto)
