#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "client/cpp/computation.h"
#include "kernels/core/tensor.h"

namespace tensord::client {

class SessionStream;

// Name what one session holds on the server, until it is released or the session ends.
enum class TensorId : uint64_t {};
enum class PreparedId : uint64_t {};

// The outputs of a computation, in order, left on the server.
struct ResidentOutputs {
  std::vector<TensorId> ids;
  std::vector<TensorSpec> specs;
  std::vector<std::string> names;
  std::string model_digest;  // Of the stored model that answered, if one did.
};

struct SessionUsage {
  int64_t tensors = 0;
  int64_t bytes = 0;
};

// Keeps tensors on one server and computes on them there. For one thread at a time.
//
// Members that return no status do not wait for the server: their commands travel in batches. If
// such a command fails, so does everything that uses its results, and the next Sync or Close. The
// session goes on. If its stream breaks, its tensors are lost and everything fails.
class Session {
 public:
  // For Client::OpenSession.
  explicit Session(std::unique_ptr<SessionStream> stream);

  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;

  // Abandons the commands that have not run yet.
  ~Session();

  // The tensor may have any size. It is not copied, so do not change it until a later command has
  // been answered.
  TensorId Put(const Tensor& tensor);

  // Keeps the first output, or the first `outputs`.
  TensorId Run(const Computation& computation, const Named<TensorId>& inputs);
  std::vector<TensorId> Run(const Computation& computation, const Named<TensorId>& inputs,
                            int outputs);

  // Has the server check a computation once: the cheapest way to run it often.
  PreparedId Prepare(const Computation& computation, const std::vector<std::string>& input_names);
  TensorId Run(PreparedId prepared, const std::vector<TensorId>& inputs);
  std::vector<TensorId> Run(PreparedId prepared, const std::vector<TensorId>& inputs, int outputs);

  void Release(TensorId id);
  void Release(PreparedId id);

  // Sends the batch so far, so that the server can start on it.
  void Flush();

  // Runs a computation and waits for it. Keeps all its outputs, however many they are.
  absl::StatusOr<ResidentOutputs> Execute(const Computation& computation,
                                          const Named<TensorId>& inputs);

  absl::StatusOr<Tensor> Read(TensorId id);
  absl::StatusOr<TensorSpec> Describe(TensorId id);

  // Waits for every command so far. Fails with the first error, since the last Sync, of a command
  // that was not waited for.
  absl::StatusOr<SessionUsage> Sync();

  // As Sync, and then ends the session.
  absl::Status Close();

 private:
  // Returns the first of `count` consecutive ids.
  uint64_t TakeIds(int64_t count);

  std::unique_ptr<SessionStream> stream_;
  uint64_t next_id_ = 1;
};

}  // namespace tensord::client
