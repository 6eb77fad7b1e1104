tensord_messages(tensord_health_messages health.proto)

add_library(tensord_rpc
  catalog.cc
  execute_handlers.cc
  grpc_call.cc
  infer_handlers.cc
  listener.cc
  profile_handler.cc
  receive.cc
  services.cc
  session.cc
  session_handler.cc
  typed_contents.cc)
target_link_libraries(tensord_rpc
  PUBLIC tensord_inference
  PRIVATE gRPC::grpc++_reflection tensord_health_messages)
