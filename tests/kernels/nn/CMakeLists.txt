# tensord_test(nn_test SOURCES ... LIBRARIES tensord_nn)
