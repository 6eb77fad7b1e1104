find_package(absl REQUIRED)
find_package(hwy REQUIRED)
find_package(Threads REQUIRED)

# Every Highway target multiplies the build time: keep a baseline, AVX2, AVX-512 and NEON.
add_library(tensord_simd INTERFACE)
target_link_libraries(tensord_simd INTERFACE hwy::hwy)
target_compile_definitions(tensord_simd INTERFACE
  "HWY_DISABLED_TARGETS=~(HWY_SCALAR|HWY_EMU128|HWY_AVX2|HWY_AVX3|HWY_NEON|HWY_STATIC_NEON)"
  "HWY_STATIC_NEON=(HWY_NEON<<1)")

add_subdirectory(core)

add_library(tensord_kernels kernels.cc)
add_library(tensord::kernels ALIAS tensord_kernels)
target_link_libraries(tensord_kernels PUBLIC tensord_core)

# tensord_family(NAME SOURCES ... [LIBRARIES ...]) makes the library tensord_NAME.
function(tensord_family name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  add_library(tensord_${name} ${ARG_SOURCES})
  target_link_libraries(tensord_${name} PUBLIC tensord_core PRIVATE tensord_simd ${ARG_LIBRARIES})
  target_link_libraries(tensord_kernels PUBLIC tensord_${name})
endfunction()

foreach(family elementwise reduce layout index linalg nn image signal sparse text)
  add_subdirectory(${family})
endforeach()
