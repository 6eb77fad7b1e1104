#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace tensord {

// A value that is read at each scrape, on the scraping thread.
struct Gauge {
  std::string name;  // Such as "tensord_queued_calls".
  std::string help;
  std::function<double()> read;
};

// Prometheus metrics. Thread-safe.
class Metrics {
 public:
  // process_resident_memory_bytes is added to `gauges`.
  explicit Metrics(std::vector<Gauge> gauges);
  ~Metrics();

  // Counts a finished call. `method` and `kernel` become labels, so they must be the server's own
  // text; `kernel` may be empty. Allocates only the first time that it sees a combination of
  // labels.
  void RecordCall(std::string_view method, std::string_view kernel, absl::StatusCode code,
                  absl::Duration latency);

  // Everything, in Prometheus's text format.
  std::string Page() const;

 private:
  class Collector;

  std::unique_ptr<Collector> collector_;
};

}  // namespace tensord
