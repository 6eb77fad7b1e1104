#include "server/server.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "grpc/grpc.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server.h"
#include "kernels/core/status_macros.h"
#include "kernels/elementwise/chain.h"
#include "kernels/kernels.h"
#include "proto/methods.h"
#include "server/doors/model_metrics.h"
#include "server/doors/reception.h"
#include "server/host/memory_guard.h"
#include "server/http/door.h"
#include "server/http/http_server.h"
#include "server/inference/shared_memory.h"
#include "server/models/model_store.h"
#include "server/rpc/listener.h"
#include "server/rpc/services.h"
#include "server/scheduling/supervisor.h"
#include "spdlog/spdlog.h"

namespace tensord {
namespace {

// How long the last bytes have to leave once the calls are over.
constexpr std::chrono::milliseconds kFlushTime(500);

// After this, a silent connection to the metrics' port gives up its place.
constexpr std::chrono::seconds kScrapeTimeout(5);

template <class Read>
Gauge MakeGauge(std::string name, std::string help, Read read) {
  return {std::move(name), std::move(help), [read] { return static_cast<double>(read()); }};
}

}  // namespace

// Each part uses only those above it, but for the doors, which are shut first.
struct Server::Parts {
  explicit Parts(const Options& options)
      : descriptors(PlanDescriptors(options.limits.max_connections)),
        admission({.memory_limit = options.limits.memory_limit,
                   .max_waiting = options.limits.max_queued_calls,
                   .timeout = absl::ToChronoNanoseconds(options.limits.queue_timeout)}),
        pool(options.limits.workers),
        shared_memory(options.allow_shared_memory) {}

  // The two doors share a range, and each counts all that is open up to the last that it gave out.
  int connections() const {
    const std::lock_guard lock(http_mutex);
    return std::max(listener.connections(), http != nullptr ? http->connections() : 0);
  }

  std::unique_ptr<http::HttpServer> SwapHttp(std::unique_ptr<http::HttpServer> next) {
    const std::lock_guard lock(http_mutex);
    return std::exchange(http, std::move(next));
  }

  std::string MetricsPage() const { return metrics->Page() + ModelMetricsPage(*models); }

  const DescriptorPlan descriptors;
  Admission admission;
  ThreadPool pool;
  SharedMemory shared_memory;
  std::unique_ptr<BearerToken> token;
  std::unique_ptr<Certificates> certificates;
  std::unique_ptr<ModelStore> models;
  Listener listener;
  mutable std::mutex http_mutex;
  std::unique_ptr<http::HttpServer> http;
  std::unique_ptr<MemoryGuard> guard;
  std::unique_ptr<Supervisor> supervisor;
  std::unique_ptr<Metrics> metrics;
  std::unique_ptr<http::HttpServer> scrapes;
  std::unique_ptr<Reception> reception;
  std::atomic<bool> ready = false;
  std::atomic<bool> draining = false;
  std::optional<Backend> backend;
  std::vector<std::unique_ptr<grpc::Service>> services;
};

Server::Server(const Options& options)
    : options_(options), parts_(std::make_unique<Parts>(options)) {}

Server::~Server() {
  parts_->SwapHttp(nullptr);
  parts_->listener.Stop();
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options) {
  const Limits& limits = options.limits;
  MemoryGuard::TuneAllocators(limits.memory_limit, limits.workers);
  // Debian's Abseil looks for cycles at each of gRPC's locks, under one lock of its own.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  std::unique_ptr<Server> server(new Server(options));
  Parts& parts = *server->parts_;
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(parts.token, BearerToken::Load(options.token_file));
  }
  ASSIGN_OR_RETURN(parts.certificates, Certificates::Watch(options.tls));
  ASSIGN_OR_RETURN(parts.models, ModelStore::Open(options.models, AllKernels(), parts.pool,
                                                  parts.admission.budget()));
  if (options.guard_process) {
    parts.guard = std::make_unique<MemoryGuard>(
        limits.memory_limit,
        MemoryGuard::Transport{[&parts] { return parts.connections(); },
                               [&parts](int64_t bytes) { parts.listener.LimitBuffers(bytes); }});
  }
  parts.supervisor =
      std::make_unique<Supervisor>(Supervisor::Timeouts{.stall = limits.stall_timeout,
                                                        .session_idle = limits.session_idle_timeout,
                                                        .farewell = absl::FromChrono(kPeerTimeout)},
                                   parts.admission, parts.guard.get());
  if (!options.metrics_listen.empty() || !options.http_listen.empty()) server->KeepMetrics();
  parts.reception = std::make_unique<Reception>(*parts.supervisor, parts.token.get(),
                                                parts.metrics.get(), options.access_log);
  parts.backend.emplace(Backend{server->options_.limits, AllKernels(), *parts.models, parts.pool,
                                parts.admission, *parts.supervisor, *parts.reception,
                                parts.shared_memory, parts.ready, parts.draining,
                                options.allow_model_control});
  if (!options.metrics_listen.empty()) RETURN_IF_ERROR(server->ServeMetrics());
  if (!options.http_listen.empty()) RETURN_IF_ERROR(server->ServeHttp());
  ASSIGN_OR_RETURN(const std::string address, server->ServeGrpc());

  if (parts.descriptors.calls.count < limits.max_connections) {
    spdlog::info("the hard limit on open files allows {} connections",
                 parts.descriptors.calls.count);
  }
  spdlog::info("tensord {} with {} kernels, {} workers, {} and a memory limit of {}",
               TENSORD_VERSION, AllKernels().kernels().size(), parts.pool.size(),
               elementwise::SimdTarget(), FormatBytes(limits.memory_limit));
  if (!options.models.empty()) spdlog::info("loading models, with gRPC on {}", address);
  parts.models->Start();
  server->SetReady(true);
  spdlog::info("listening on {}", address);
  return server;
}

void Server::KeepMetrics() {
  Parts* const parts = parts_.get();
  parts->metrics = std::make_unique<Metrics>(std::vector{
      MakeGauge("tensord_connections", "Open connections.",
                [parts] { return parts->connections(); }),
      MakeGauge("tensord_active_calls", "Calls in flight, without sessions.",
                [parts] { return parts->supervisor->calls(); }),
      MakeGauge("tensord_sessions", "Open sessions.",
                [parts] { return parts->supervisor->sessions(); }),
      MakeGauge("tensord_queued_calls", "Calls that wait for memory or for a worker.",
                [parts] { return parts->admission.waiting() + parts->pool.queued_tasks(); }),
      MakeGauge("tensord_workers", "Workers.", [parts] { return parts->pool.size(); }),
      MakeGauge("tensord_busy_workers", "Workers that are computing.",
                [parts] { return parts->pool.busy_workers(); }),
      MakeGauge("tensord_memory_limit_bytes", "The memory budget.",
                [parts] { return parts->admission.budget().limit(); }),
      MakeGauge("tensord_memory_used_bytes", "What is charged to the budget or reserved in it.",
                [parts] { return parts->admission.budget().used(); })});
}

absl::Status Server::ServeMetrics() {
  ASSIGN_OR_RETURN(ListeningSockets sockets, Listen("--metrics_listen", options_.metrics_listen));
  spdlog::info("metrics on {}", sockets.address);
  const auto serve = [parts = parts_.get()](const std::shared_ptr<http::Exchange>& exchange) {
    http::ServeScrape(*exchange, [parts] { return parts->MetricsPage(); });
  };
  parts_->scrapes = std::make_unique<http::HttpServer>(
      http::HttpServer::Options{nullptr, kScrapeTimeout, kScrapeTimeout, Clock::duration::max(),
                                serve},
      std::move(sockets), parts_->descriptors.metrics);
  return absl::OkStatus();
}

absl::Status Server::ServeHttp() {
  ASSIGN_OR_RETURN(ListeningSockets sockets, Listen("--http_listen", options_.http_listen));
  WarnIfExposed(sockets);
  spdlog::info("HTTP on {}", sockets.address);
  const http::Door door = {*parts_->backend,
                           [parts = parts_.get()] { return parts->MetricsPage(); }, sockets.local};
  const Clock::duration stall = absl::ToChronoNanoseconds(options_.limits.stall_timeout);
  const Clock::duration age = absl::ToChronoNanoseconds(options_.limits.max_connection_age);
  http::HttpServer::Options settings = {.certificates = parts_->certificates.get(),
                                        .header_timeout = stall,
                                        .idle_timeout = std::max(stall, age),
                                        .max_age = age,
                                        .serve = std::bind_front(&http::Door::Serve, door)};
  parts_->SwapHttp(std::make_unique<http::HttpServer>(std::move(settings), std::move(sockets),
                                                      parts_->descriptors.calls));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Server::ServeGrpc() {
  Parts& parts = *parts_;
  ASSIGN_OR_RETURN(ListeningSockets sockets, Listen("--listen", options_.listen));
  WarnIfExposed(sockets);
  std::string address = sockets.address;
  parts.services = MakeServices(*parts.backend);
  RETURN_IF_ERROR(parts.listener.Start(options_.limits, parts.certificates.get(), parts.services));
  SetReady(false);
  parts.listener.Accept(std::move(sockets), parts.descriptors.calls);
  return address;
}

void Server::SetReady(bool ready) {
  parts_->ready = ready;
  for (const char* service : {"", kComputeService, kInferenceService}) {
    parts_->listener.server().GetHealthCheckService()->SetServingStatus(service, ready);
  }
}

void Server::WarnIfExposed(const ListeningSockets& sockets) const {
  if (sockets.local || parts_->token != nullptr || !options_.tls.client_ca.empty()) return;
  spdlog::warn(
      "{} is reachable beyond loopback with no authentication; set --token_file or --tls_client_ca",
      sockets.address);
}

int64_t Server::memory_used() const { return parts_->admission.budget().used(); }

void Server::Drain() {
  grpc::Server& listener = parts_->listener.server();
  Supervisor& supervisor = *parts_->supervisor;
  http::HttpServer* const http = parts_->http.get();
  SetReady(false);
  absl::SleepFor(options_.limits.drain_delay);
  parts_->listener.StopAccepting();
  parts_->draining = true;
  if (http != nullptr) http->Drain();

  const Clock::time_point deadline =
      Clock::now() + absl::ToChronoNanoseconds(options_.limits.drain_timeout);
  const std::future<void> stopped = std::async(std::launch::async, [&] { listener.Shutdown(); });
  // A call may still arrive that was sent before its client heard of the shutdown.
  bool in_time = true;
  do {
    in_time = supervisor.WaitForCalls(deadline);
  } while (in_time && stopped.wait_for(kFlushTime) != std::future_status::ready &&
           supervisor.calls() + supervisor.sessions() > 0);
  if (in_time && http != nullptr && !http->AwaitClosed(deadline)) in_time = supervisor.calls() == 0;
  if (!in_time) {
    spdlog::warn("the drain timeout ended {} calls and {} sessions", supervisor.calls(),
                 supervisor.sessions());
    supervisor.AbortAll(
        Unavailable("the server is shutting down, and its drain timeout of %s is over",
                    absl::FormatDuration(options_.limits.drain_timeout)));
    const Clock::time_point flushed = Clock::now() + kFlushTime;
    stopped.wait_until(flushed);
    if (http != nullptr) http->AwaitClosed(flushed);
  }
  parts_->SwapHttp(nullptr);
  // What is left is a health Watch or a reflection stream, which would never end by itself.
  grpc_server_cancel_all_calls(listener.c_server());
  stopped.wait();
  parts_->scrapes.reset();
}

}  // namespace tensord
