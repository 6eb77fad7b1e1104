#include "server/host/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "server/host/resources.h"

namespace tensord {
namespace {

const prometheus::Histogram::BucketBoundaries& LatencyBuckets() {
  static const prometheus::Histogram::BucketBoundaries seconds = {
      0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30};
  return seconds;
}

}  // namespace

class Metrics::Collector {
 public:
  explicit Collector(std::vector<Gauge> gauges) : gauges_(std::move(gauges)) {}

  void Record(std::string_view method, std::string_view kernel, absl::StatusCode code,
              absl::Duration latency) {
    const Series series = FindOrAdd(method, kernel, code);
    series.calls->Increment();
    series.latency->Observe(absl::ToDoubleSeconds(latency));
  }

  std::vector<prometheus::MetricFamily> Collect() const {
    std::vector<prometheus::MetricFamily> families = registry_.Collect();
    for (const Gauge& gauge : gauges_) {
      prometheus::ClientMetric sample;
      sample.gauge.value = gauge.read();
      families.push_back({gauge.name, gauge.help, prometheus::MetricType::Gauge, {sample}});
    }
    return families;
  }

 private:
  struct Series {
    prometheus::Counter* calls;
    prometheus::Histogram* latency;
  };

  Series FindOrAdd(std::string_view method, std::string_view kernel, absl::StatusCode code) {
    const std::lock_guard lock(mutex_);
    const auto found = series_.find(std::tuple(method, kernel, code));
    if (found != series_.end()) return found->second;
    prometheus::Labels labels = {{"method", std::string(method)}, {"kernel", std::string(kernel)}};
    prometheus::Histogram& latency = latency_.Add(labels, LatencyBuckets());
    labels["status"] = absl::StatusCodeToString(code);
    return series_[{std::string(method), std::string(kernel), code}] = {&calls_.Add(labels),
                                                                        &latency};
  }

  const std::vector<Gauge> gauges_;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& calls_ = prometheus::BuildCounter()
                                                        .Name("tensord_calls_total")
                                                        .Help("Finished calls.")
                                                        .Register(registry_);
  prometheus::Family<prometheus::Histogram>& latency_ =
      prometheus::BuildHistogram()
          .Name("tensord_call_duration_seconds")
          .Help("Time from the start of a call to its end.")
          .Register(registry_);

  // prometheus-cpp's own lookup builds a map of labels each time.
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, absl::StatusCode>, Series, std::less<>> series_;
};

Metrics::Metrics(std::vector<Gauge> gauges) {
  gauges.push_back({"process_resident_memory_bytes", "Resident memory of the process.",
                    [] { return static_cast<double>(ResidentBytes()); }});
  collector_ = std::make_unique<Collector>(std::move(gauges));
}

Metrics::~Metrics() = default;

void Metrics::RecordCall(std::string_view method, std::string_view kernel, absl::StatusCode code,
                         absl::Duration latency) {
  collector_->Record(method, kernel, code, latency);
}

std::string Metrics::Page() const {
  return prometheus::TextSerializer().Serialize(collector_->Collect());
}

}  // namespace tensord
