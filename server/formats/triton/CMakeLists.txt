tensord_messages(tensord_triton_messages model_config.proto)

add_library(tensord_triton config.cc data_types.cc interface.cc raw_tensor.cc warm_up.cc)
target_link_libraries(tensord_triton PUBLIC tensord_formats tensord_triton_messages)
