tensord_test(client_test
  SOURCES client_test.cc fake_server_test.cc session_test.cc
  LIBRARIES tensord_client tensord_server_testing)
