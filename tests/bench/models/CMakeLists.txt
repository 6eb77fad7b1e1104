add_executable(peak peak.cc)
target_link_libraries(peak PRIVATE tensord_core)
tensord_use_simd(peak)
