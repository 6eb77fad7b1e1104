#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/tensor.h"
#include "proto/tensor_codec.h"
#include "server/sessions/callable.h"

namespace tensord {

// What a session's ids stand for. Errors name the id.
class IdTable {
 public:
  struct Prepared {
    Callable callable;
    MemoryCharge charge;
  };

  // A Status is the error of the command that should have filled the id.
  using Value = std::variant<Tensor, std::unique_ptr<TensorAssembler>, std::unique_ptr<Prepared>,
                             absl::Status>;

  explicit IdTable(AccountPtr account) : account_(std::move(account)) {}

  absl::Status CheckFree(uint64_t id) const;

  // Requires that `id` is free.
  absl::Status Store(uint64_t id, Value value);

  // Requires that `id` is taken.
  void Replace(uint64_t id, Value value);

  absl::Status Release(uint64_t id);

  // These fail if `id` is free, or holds an error or something else. Pointers to tensors last until
  // the next Store or Release.
  absl::StatusOr<Tensor*> FindTensor(uint64_t id);
  absl::StatusOr<TensorAssembler*> FindUpload(uint64_t id);
  absl::StatusOr<const Callable*> FindCallable(uint64_t id);

  // The tensor of `id`, as an input of a run. With `last_use` the table lets go of it, and the id
  // must be released next.
  Tensor Use(uint64_t id, bool last_use);

  // The error that `id` holds, if any.
  const absl::Status* FindError(uint64_t id) const;

  int64_t tensors() const { return tensors_; }

 private:
  struct Entry {
    Value value;
    MemoryCharge charge;
  };

  template <class T>
  absl::StatusOr<T*> Find(uint64_t id, std::string_view wanted);

  const AccountPtr account_;
  absl::flat_hash_map<uint64_t, Entry> entries_;
  int64_t tensors_ = 0;
};

}  // namespace tensord
