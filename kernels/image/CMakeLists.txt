find_package(JPEG REQUIRED)
find_library(SPNG_LIBRARY spng REQUIRED)

tensord_family(image
  SOURCES
    codec.cc crop_and_resize.cc family.cc jpeg.cc non_max_suppression.cc png.cc resample.cc
    resize.cc resize_gradient.cc selected_boxes.cc tiles.cc warp.cc
  LIBRARIES tensord_index tensord_reduce ${JPEG_LIBRARIES} ${SPNG_LIBRARY})
