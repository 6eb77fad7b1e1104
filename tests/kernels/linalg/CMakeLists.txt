# tensord_test(linalg_test SOURCES ... LIBRARIES tensord_linalg)
