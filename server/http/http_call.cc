#include "server/http/http_call.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/core/scanner.h"

namespace tensord::http {
namespace {

int HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kDeadlineExceeded:
      return 408;
    case absl::StatusCode::kResourceExhausted:
      return 413;
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kUnknown:
      return 500;
    case absl::StatusCode::kUnimplemented:
      return 501;
    case absl::StatusCode::kUnavailable:
      return 503;
    default:
      return 400;
  }
}

}  // namespace

HttpCall::HttpCall(std::shared_ptr<Exchange> exchange, const Backend& backend)
    : Call(backend.pool, backend.admission, Tenure::kCall, kNoCap),
      exchange_(std::move(exchange)),
      reception_(backend.reception) {
  exchange_->Observe(*this);
}

Task<absl::StatusOr<Body>> HttpCall::ReadBody(int64_t limit, AccountPtr account) {
  CO_ASSIGN_OR_RETURN(const Coding coding, ContentCoding(Header("content-encoding").value_or("")));
  if (exchange_->body_bytes() == 0U) co_return Body();
  body_ = Body(std::move(account), limit);
  CO_RETURN_IF_ERROR(
      body_.Reserve(std::min<uint64_t>(exchange_->body_bytes().value_or(0), limit + 1)));
  const bool arrived = co_await Read(Wait::kRequest);
  Body body = std::exchange(body_, {});
  if (!arrived)
    co_return body_status_.ok() ? absl::CancelledError("the call was cancelled") : body_status_;
  if (coding == Coding::kIdentity) co_return body;
  CO_RETURN_IF_ERROR(co_await job().Compute(2 * kMaxShortCost));
  co_return body.Inflate(job().environment());
}

void HttpCall::OnBodyEnd(absl::Status status) {
  body_status_ = std::move(status);
  OnTransferred(body_status_.ok());
}

void HttpCall::SendStatus(const absl::Status& status) {
  Response response;
  if (status.ok()) {
    response = std::move(response_);
    if (std::string timing = TimingOf(*this); !timing.empty())
      response.headers.emplace_back(kTimingHeader, std::move(timing));
  } else {
    response.status = allowed_verb_.empty() ? HttpStatusOf(status.code()) : 405;
    response.text = absl::StrFormat(R"({"error":%s})", FormatString(MessageForCaller(status)));
    if (!allowed_verb_.empty()) response.headers.emplace_back("Allow", allowed_verb_);
    if (absl::IsUnauthenticated(status))
      response.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  exchange_->Respond(std::move(response));
}

}  // namespace tensord::http
