# TLS and metrics are tested through a running server, in tests/system.
tensord_test(ops_test
  SOURCES byte_size_test.cc logging_test.cc resources_test.cc token_test.cc
  LIBRARIES tensord_ops)
