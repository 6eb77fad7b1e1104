tensord_family(image
  SOURCES
    crop_and_resize.cc family.cc non_max_suppression.cc resample.cc resize.cc resize_gradient.cc
    selected_boxes.cc tiles.cc warp.cc
  LIBRARIES tensord_reduce)
