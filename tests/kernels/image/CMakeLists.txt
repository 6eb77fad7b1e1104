# tensord_test(image_test SOURCES ... LIBRARIES tensord_image)
