# tensord_test(signal_test SOURCES ... LIBRARIES tensord_signal)
