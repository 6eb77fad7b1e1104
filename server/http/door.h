#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/doors/backend.h"
#include "server/http/exchange.h"

namespace tensord::http {

using MetricsPage = std::function<std::string()>;

// The Open Inference Protocol over HTTP, kernels and metrics.
struct Door {
  // `*this` must outlive the call.
  void Serve(std::shared_ptr<Exchange> exchange) const;

  const Backend& backend;
  MetricsPage metrics;
  bool is_local;  // Whether only this machine can connect.
};

// For a port that has only /metrics.
void ServeScrape(Exchange& exchange, const MetricsPage& metrics);

}  // namespace tensord::http
