# tensord_test(elementwise_test SOURCES ... LIBRARIES tensord_elementwise)
