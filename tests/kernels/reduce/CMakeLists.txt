# tensord_test(reduce_test SOURCES ... LIBRARIES tensord_reduce)
