# tensord_test(text_test SOURCES ... LIBRARIES tensord_text)
