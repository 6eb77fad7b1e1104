tensord_test(engine_test SOURCES engine_test.cc LIBRARIES tensord_engine)
