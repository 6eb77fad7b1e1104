# tensord_test(index_test SOURCES ... LIBRARIES tensord_index)
