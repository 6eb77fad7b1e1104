// The C++ client of tensord. Include only this header.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/cpp/computation.h"
#include "client/cpp/options.h"
#include "client/cpp/session.h"
#include "kernels/core/tensor.h"
#include "tensord/v1/compute.pb.h"

namespace tensord::client {

class Connection;

// The outputs of a computation, in order.
struct Outputs {
  std::vector<Tensor> tensors;
  std::vector<std::string> names;
  std::string model_digest;  // Of the stored model that answered, if one did.
};

// Thread-safe. Copies share their connections.
//
// A failure has the server's code and message. UNAVAILABLE also stands for a server that cannot be
// reached. Every call but a session's is sent again if a replica is lost or busy.
class Client {
 public:
  // Checks the options and reads their files. The first call makes the connections.
  static absl::StatusOr<Client> Create(const ClientOptions& options = {});

  const std::string& address() const;

  // Inputs may have any size. They are not copied, so do not change them during the call.
  absl::StatusOr<Outputs> Execute(const Computation& computation, const Named<Tensor>& inputs,
                                  const CallOptions& options = {}) const;

  // The first output of a kernel.
  absl::StatusOr<Tensor> Run(std::string kernel, const Named<Tensor>& inputs,
                             const AttrMap& attrs = {}, const CallOptions& options = {}) const;

  // The session may outlive this client.
  absl::StatusOr<Session> OpenSession(const CallOptions& options = {}) const;

  // All of them, or just the one that is named.
  absl::StatusOr<std::vector<v1::KernelInfo>> ListKernels(std::string_view name = "",
                                                          const CallOptions& options = {}) const;
  absl::StatusOr<std::vector<v1::ModelInfo>> ListModels(std::string_view name = "",
                                                        const CallOptions& options = {}) const;

  // As ListModels, with what in the model folder is not served, and why.
  absl::StatusOr<v1::ListModelsResponse> ListModelFolder(std::string_view name = "",
                                                         const CallOptions& options = {}) const;

  absl::StatusOr<v1::ProfileModelResponse> ProfileModel(const v1::ProfileModelRequest& request,
                                                        const CallOptions& options = {}) const;

  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const CallOptions& options = {}) const;

  // Asks gRPC's health service. False if the server is shutting down.
  absl::StatusOr<bool> IsServing(const CallOptions& options = {}) const;

 private:
  explicit Client(std::shared_ptr<Connection> connection);

  std::shared_ptr<Connection> connection_;
};

}  // namespace tensord::client
