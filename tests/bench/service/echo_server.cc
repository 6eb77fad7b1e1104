// The floor for any gRPC service: returns each message of any method as it came, unparsed. It uses
// the callback API, with tensord's allocator settings and frames, and prints its port.

#include <iostream>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/methods.h"
#include "server/host/memory_guard.h"
#include "server/host/resources.h"

namespace tensord {
namespace {

class Echo final : public grpc::ServerGenericBidiReactor {
 public:
  explicit Echo(bool once) : once_(once) { StartRead(&message_); }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) {
      Finish(grpc::Status::OK);
    } else if (once_) {
      StartWriteAndFinish(&message_, {}, grpc::Status::OK);
    } else {
      StartWrite(&message_);
    }
  }
  void OnWriteDone(bool /*ok*/) override { StartRead(&message_); }
  void OnDone() override { delete this; }

  const bool once_;
  grpc::ByteBuffer message_;
};

class EchoService final : public grpc::CallbackGenericService {
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return new Echo(context->method() != kSessionMethod);
  }
};

}  // namespace
}  // namespace tensord

int main() {
  tensord::MemoryGuard::TuneAllocators(tensord::DefaultMemoryLimit(), tensord::DefaultWorkers());
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  tensord::EchoService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.RegisterCallbackGenericService(&service);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  std::cout << port << '\n' << std::flush;
  server->Wait();
}
