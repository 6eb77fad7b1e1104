#pragma once

#include <cstdint>
#include <memory>

#include "server/doors/backend.h"
#include "server/doors/reception.h"
#include "server/http/body.h"
#include "server/http/exchange.h"
#include "server/scheduling/call.h"

namespace tensord::http {

// One HTTP request as a call. Its handler reads the body once at most, and never writes: the
// response travels with the status.
class HttpCall final : public Call, private Exchange::Observer {
 public:
  HttpCall(std::shared_ptr<Exchange> exchange, const Backend& backend);

  const Exchange& exchange() const { return *exchange_; }
  std::optional<std::string_view> Header(std::string_view name) const override {
    return exchange_->Header(name);
  }
  std::string PeerAddress() const override { return exchange_->PeerAddress(); }

  // Inflated. `limit` holds before and after that. `account` may be null.
  Task<absl::StatusOr<Body>> ReadBody(int64_t limit, AccountPtr account);

  // What is sent if the handler ends with OK.
  Response& response() { return response_; }

  // For a failure that has no code of its own.
  void RefuseVerb(std::string allowed) { allowed_verb_ = std::move(allowed); }

 private:
  void BeginRead() override { exchange_->ReadBody(); }
  void BeginWrite() override { OnTransferred(false); }
  void SendStatus(const absl::Status& status) override;
  void Sever() override { exchange_->Sever(); }

  absl::Status OnBody(std::string_view part) override { return body_.Append(part); }
  void OnBodyEnd(absl::Status status) override;
  void OnPeerGone() override { Call::OnPeerGone(absl::CancelledError("the caller left")); }
  void OnDone() override { reception_.Retire(*this); }

  const std::shared_ptr<Exchange> exchange_;
  Reception& reception_;
  Body body_;
  absl::Status body_status_;
  Response response_;
  std::string allowed_verb_;
};

}  // namespace tensord::http
