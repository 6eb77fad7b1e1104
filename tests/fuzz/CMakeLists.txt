# Every build compiles the fuzzer, so that it stays whole. Only the fuzz preset can link it.
add_library(request_fuzzer_objects OBJECT message_mutator.cc request_fuzzer.cc seed_requests.cc)
target_compile_options(request_fuzzer_objects PRIVATE -O0)
target_link_libraries(request_fuzzer_objects PUBLIC tensord_server)

if(TENSORD_SANITIZERS MATCHES "fuzzer")
  add_executable(request_fuzzer)
  target_link_libraries(request_fuzzer PRIVATE request_fuzzer_objects -fsanitize=fuzzer)
endif()
