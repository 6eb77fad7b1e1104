#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "google/protobuf/message.h"
#include "server/doors/backend.h"
#include "server/doors/reception.h"

namespace tensord {

inline Task<absl::Status> AsTask(absl::Status status) { co_return status; }

// A method with one small request and one response, which any door can carry. It takes nothing from
// the budget, so a full server answers.
struct Query {
  using Message = google::protobuf::Message;

  static constexpr int64_t kMaxRequestBytes = 64 << 10;

  // `kAnswer` is absl::Status(const Request&, const Backend&, Response&), or one that also takes a
  // Job& and gives a Task.
  template <auto kAnswer>
  static Query Of(std::string_view name, Access access = Access::kWithToken) {
    return Make<kAnswer>(name, access, kAnswer);
  }

  std::string_view name;
  Access access;
  const Message* request;  // Prototypes.
  const Message* response;
  Task<absl::Status> (*answer)(const Message& request, const Backend&, Message& response, Job&);

 private:
  template <auto kAnswer, class Result, class Request, class Response, class... MaybeJob>
  static Query Make(std::string_view name, Access access,
                    Result (* /*answer*/)(const Request&, const Backend&, Response&,
                                          MaybeJob&...)) {
    return {name, access, &Request::default_instance(), &Response::default_instance(),
            [](const Message& request, const Backend& backend, Message& response,
               [[maybe_unused]] Job& job) {
              const auto& own_request = static_cast<const Request&>(request);
              auto& own_response = static_cast<Response&>(response);
              if constexpr (sizeof...(MaybeJob) == 0) {
                return AsTask(kAnswer(own_request, backend, own_response));
              } else {
                return kAnswer(own_request, backend, own_response, job);
              }
            }};
  }
};

}  // namespace tensord
