tensord_test(text_test SOURCES text_test.cc LIBRARIES tensord_text)
