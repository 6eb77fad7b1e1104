# Compiler and linker settings for this project's targets.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# The compiler may not fuse a multiply and an add by itself: results would then depend on inlining,
# and fused kernels would differ from unfused ones.
add_compile_options(-ffp-contract=off -fno-math-errno)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  # Hot loops are vectorised by hand, so -O3 would mostly lengthen the build.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  add_compile_options(-pthread -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
    $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>
    # GCC 12 raises these falsely inside std::string and absl::InlinedVector.
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized;-Wno-array-bounds>")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

  find_program(CCACHE ccache)
  if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
        CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  endif()
  find_program(MOLD mold)
  if(MOLD AND NOT CMAKE_CROSSCOMPILING)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

# Set by the presets. A report ends the program, so that it fails the test.
set(TENSORD_SANITIZERS "" CACHE STRING "A list for -fsanitize, such as address,undefined")
if(TENSORD_SANITIZERS)
  add_compile_options(-fsanitize=${TENSORD_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${TENSORD_SANITIZERS})
endif()
if(TENSORD_SANITIZERS MATCHES thread)
  # With this macro, protobuf's maps get members that the distribution's library lacks.
  add_compile_options(-U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
endif()
