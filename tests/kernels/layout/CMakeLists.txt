# tensord_test(layout_test SOURCES ... LIBRARIES tensord_layout)
