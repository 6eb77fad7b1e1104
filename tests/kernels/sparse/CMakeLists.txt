# tensord_test(sparse_test SOURCES ... LIBRARIES tensord_sparse)
