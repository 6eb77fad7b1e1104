tensord_test(index_test SOURCES index_test.cc LIBRARIES tensord_index)
