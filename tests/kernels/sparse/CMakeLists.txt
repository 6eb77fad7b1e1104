tensord_test(sparse_test SOURCES sparse_test.cc LIBRARIES tensord_sparse)
