tensord_test(signal_test SOURCES fft_test.cc LIBRARIES tensord_signal tensord_simd)
