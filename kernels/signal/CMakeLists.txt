tensord_family(signal SOURCES any_length_fft.cc family.cc smooth_fft.cc strip_fft.cc)
