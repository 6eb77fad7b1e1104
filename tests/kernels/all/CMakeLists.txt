tensord_test(all_kernels_test SOURCES all_kernels_test.cc call_breaker.cc LIBRARIES tensord_kernels)

add_executable(kernel_reference kernel_reference.cc)
target_link_libraries(kernel_reference PRIVATE tensord_kernels)

set(reference ${PROJECT_SOURCE_DIR}/docs/kernel-reference.md)
add_custom_target(update_kernel_reference COMMAND kernel_reference > ${reference})
add_test(NAME kernel_reference_is_current
  COMMAND sh -c "\"$@\" | diff -u \"$0\" -" ${reference}
    ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:kernel_reference>)
