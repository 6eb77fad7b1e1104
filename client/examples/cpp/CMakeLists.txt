add_executable(tensord_example example.cc)
target_link_libraries(tensord_example PRIVATE tensord::client)
