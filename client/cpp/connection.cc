#include "client/cpp/connection.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cpp/local_address.h"
#include "client/cpp/read_file.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "kernels/core/status_macros.h"
#include "proto/blocking_stream.h"
#include "proto/methods.h"
#include "proto/wire.h"
#include "tensord/v1/compute.pb.h"

namespace tensord::client {
namespace {

using Clock = std::chrono::system_clock;
using std::chrono::milliseconds;

constexpr milliseconds kFirstBackoff(25);
constexpr milliseconds kLongestBackoff(2000);

std::string AddressOf(const ClientOptions& options) {
  if (!options.address.empty()) return options.address;
  const char* variable = std::getenv("TENSORD_ADDRESS");
  return variable != nullptr && *variable != '\0' ? variable : "localhost:50051";
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string pem, ReadFile(path));
  if (!absl::StrContains(pem, "-----BEGIN ")) return InvalidArgument("%s is not a PEM file", path);
  return pem;
}

// Current gRPC would wait forever to connect with a pair that does not match.
bool IsKeyOf(const std::string& certificate, const std::string& key) {
  const auto reader = [](const std::string& pem) {
    return std::unique_ptr<BIO, decltype(&BIO_free)>(
        BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  };
  char no_password[] = "";
  const std::unique_ptr<X509, decltype(&X509_free)> leaf(
      PEM_read_bio_X509(reader(certificate).get(), nullptr, nullptr, no_password), X509_free);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> secret(
      PEM_read_bio_PrivateKey(reader(key).get(), nullptr, nullptr, no_password), EVP_PKEY_free);
  const bool matches = leaf && secret && X509_check_private_key(leaf.get(), secret.get()) == 1;
  ERR_clear_error();
  return matches;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsOf(const TlsOptions& tls) {
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    return InvalidArgument("a client certificate and its key must be given together");
  }
  grpc::SslCredentialsOptions ssl;
  ASSIGN_OR_RETURN(ssl.pem_root_certs, ReadPem(tls.ca_file));
  ASSIGN_OR_RETURN(ssl.pem_cert_chain, ReadPem(tls.cert_file));
  ASSIGN_OR_RETURN(ssl.pem_private_key, ReadPem(tls.key_file));
  if (!tls.cert_file.empty() && !IsKeyOf(ssl.pem_cert_chain, ssl.pem_private_key)) {
    return InvalidArgument("%s must be the unencrypted key of the first certificate in %s",
                           tls.key_file, tls.cert_file);
  }
  return grpc::SslCredentials(ssl);
}

grpc::ChannelArguments ArgumentsOf(const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName("round_robin");
  arguments.SetMaxReceiveMessageSize(-1);  // A string travels whole.
  // gRPC's retries cover neither large requests nor answers that have begun; ours cover all.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 10'000);  // In fact, the time to connect.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // Finds a replica that vanished during a call.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 20'000);  // Longer by default after 1.51.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (IsLocal(AddressOf(options))) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (options.tls && !options.tls->server_name.empty()) {
    arguments.SetSslTargetNameOverride(options.tls->server_name);
  }
  return arguments;
}

// A replica that shuts down cancels the calls that race it. One that dies behind a proxy shows as
// a reset stream (INTERNAL) or as one that ends without a status (UNKNOWN).
bool MayPassLater(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsInternal(status) ||
         absl::IsUnknown(status);
}

// The first failure is most often one replica's alone, so the second attempt follows at once.
Clock::duration Backoff(int failures) {
  if (failures == 1) return {};
  const Clock::duration most =
      std::min(kFirstBackoff * (1 << std::min(failures - 1, 10)), kLongestBackoff);
  absl::InsecureBitGen random;
  return Clock::duration(absl::Uniform(random, most.count() / 2, most.count()));
}

// Nothing drives a channel's attempts to reconnect unless a call or a watch waits on it.
void WaitAndReconnect(grpc::Channel& channel, Clock::time_point end, const std::stop_token& stop) {
  constexpr milliseconds kStopCheckPeriod(20);
  while (!stop.stop_requested() && Clock::now() < end) {
    channel.WaitForStateChange(channel.GetState(/*try_to_connect=*/true),
                               std::min(end, Clock::now() + kStopCheckPeriod));
  }
}

}  // namespace

Call::Call(const CallOptions& options) : options(options) {
  if (!options.timeout) return;
  const Clock::time_point now = Clock::now();
  if (*options.timeout < deadline - now) {
    deadline = now + std::chrono::duration_cast<Clock::duration>(*options.timeout);
  }
}

absl::StatusOr<std::shared_ptr<Connection>> Connection::Make(const ClientOptions& options) {
  if (options.max_attempts < 1) {
    return InvalidArgument("max_attempts must be at least 1, got %d", options.max_attempts);
  }
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return InvalidArgument("the token must be one line of printable ASCII characters");
  }
  std::string address = AddressOf(options);
  if (absl::StartsWith(address, "http://") || absl::StartsWith(address, "https://")) {
    return InvalidArgument("the address must be HOST:PORT or unix:PATH, got %s", Quote(address));
  }
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (options.tls) {
    ASSIGN_OR_RETURN(credentials, CredentialsOf(*options.tls));
  }
  auto channel = grpc::CreateCustomChannel(address, credentials, ArgumentsOf(options));
  return std::make_shared<Connection>(std::move(address), std::move(channel), options);
}

Connection::Connection(std::string address, std::shared_ptr<grpc::Channel> channel,
                       const ClientOptions& options)
    : address_(std::move(address)),
      channel_(std::move(channel)),
      authorization_(options.token.empty() ? "" : "Bearer " + options.token),
      max_attempts_(options.max_attempts) {}

absl::Status Connection::Retry(const Call& call, absl::FunctionRef<absl::Status()> attempt) {
  for (int failures = 1; !call.options.stop.stop_requested(); ++failures) {
    // gRPC rounds a deadline up to a millisecond, in which a call can succeed.
    if (Clock::now() >= call.deadline) return absl::DeadlineExceededError("Deadline Exceeded");
    absl::Status status = attempt();
    if (absl::IsUnavailable(status) || absl::IsInternal(status)) {
      const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/false);
      if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || state == GRPC_CHANNEL_SHUTDOWN) {
        status = Unavailable("cannot reach %s: %s", address_, status.message());
        // A server that has answered may be restarting; one that never has is not there.
        if (!ever_reached_) return status;
      }
    }
    if (!absl::IsDeadlineExceeded(status)) ever_reached_ = true;
    if (absl::IsResourceExhausted(status)) max_request_bytes_ = 0;
    if (!MayPassLater(status) || failures == max_attempts_) return status;

    const Clock::time_point next = Clock::now() + Backoff(failures);
    if (next >= call.deadline) return status;
    WaitAndReconnect(*channel_, next, call.options.stop);
  }
  return absl::CancelledError("the call was cancelled");
}

absl::StatusOr<std::string> Connection::Exchange(
    const Call& call, const char* method, const grpc::ByteBuffer& request,
    absl::FunctionRef<absl::Status(const grpc::ByteBuffer&)> on_message) const {
  const auto bytes = static_cast<int64_t>(request.Length());
  Attempt attempt(*this, call, bytes);
  call.Report({.sending = true, .bytes = 0, .total_bytes = bytes});
  BlockingStream stream(channel_, attempt.context(), method);
  stream.WriteLast(request);
  if (channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY) ever_reached_ = true;
  call.Report({.sending = true, .bytes = bytes, .total_bytes = bytes});

  absl::Status taken;
  for (grpc::ByteBuffer message; taken.ok() && stream.Read(message);) taken = on_message(message);
  if (!taken.ok()) attempt.context().TryCancel();
  const grpc::Status finished = stream.Finish();
  RETURN_IF_ERROR(taken);
  RETURN_IF_ERROR(FromGrpc(finished));

  const auto& metadata = attempt.context().GetServerInitialMetadata();
  const auto digest = metadata.find(kModelDigestHeader);
  return digest == metadata.end() ? "" : std::string(digest->second.begin(), digest->second.end());
}

absl::StatusOr<int64_t> Connection::MaxRequestBytes(const Call& call) {
  int64_t bytes = max_request_bytes_;
  if (bytes > 0) return bytes;
  const auto take = [&](const grpc::ByteBuffer& message) {
    const auto info = Received<v1::GetServerInfoResponse>::Parse(message);
    if (info.ok()) bytes = (*info)->max_request_bytes();
    return BadAnswer(info.status());
  };
  RETURN_IF_ERROR(
      Exchange(call, kGetServerInfoMethod, Serialize(v1::GetServerInfoRequest()), take).status());
  return max_request_bytes_ = std::max(bytes, kSmallRequestBytes);
}

Attempt::Attempt(const Connection& connection, const Call& call, int64_t request_bytes)
    : on_stop_(call.options.stop, Canceller{&context_}) {
  context_.set_deadline(call.deadline);
  if (!connection.authorization_.empty()) {
    context_.AddMetadata(kAuthorizationHeader, connection.authorization_);
  }
  if (request_bytes > kSmallRequestBytes) {
    context_.AddMetadata(kRequestBytesHeader, std::to_string(request_bytes));
  }
}

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::Status BadAnswer(const absl::Status& cause) {
  if (cause.ok()) return cause;
  return WithContext(absl::DataLossError(cause.message()), "the server's answer is malformed");
}

}  // namespace tensord::client
