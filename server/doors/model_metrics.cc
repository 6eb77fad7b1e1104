#include "server/doors/model_metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

namespace tensord {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;

double Microseconds(Clock::duration time) {
  return std::floor(std::chrono::duration<double, std::micro>(time).count());
}

const char* TritonReason(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
      return "REJECTED";
    case absl::StatusCode::kCancelled:
      return "CANCELED";
    case absl::StatusCode::kInternal:
      return "BACKEND";
    default:
      return "OTHER";
  }
}

ClientMetric::Histogram BatchSizes(const Statistics::Totals& totals) {
  ClientMetric::Histogram histogram;
  for (const double bound : {1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0,
                             std::numeric_limits<double>::infinity()}) {
    histogram.bucket.push_back({0, bound});
  }
  for (const auto& [size, rows] : totals.rows_by_batch) {
    histogram.sample_count += rows;
    histogram.sample_sum += static_cast<double>(rows) * static_cast<double>(size);
    for (ClientMetric::Bucket& bucket : histogram.bucket) {
      if (static_cast<double>(size) <= bucket.upper_bound) bucket.cumulative_count += rows;
    }
  }
  return histogram;
}

class Page {
 public:
  void Add(const Model& model) {
    labels_ = {{"model", model.name}, {"version", std::to_string(model.version)}};
    const Statistics::Totals totals = model.statistics->totals();
    Count("request_success", "Calls that succeeded.", totals.successes);
    std::map<std::string, double> failures = {
        {"REJECTED", 0}, {"CANCELED", 0}, {"BACKEND", 0}, {"OTHER", 0}};
    for (const auto& [code, count] : totals.failures)
      failures[TritonReason(code)] += static_cast<double>(count);
    for (const auto& [reason, count] : failures) {
      Count("request_failure", "Calls that failed.", count).label.push_back({"reason", reason});
    }
    Count("count", "Rows of the calls that succeeded.", totals.rows);
    Count("exec_count", "Batches that those ran in.", std::round(totals.batches));
    const PhaseTimes& times = totals.times;
    Count("request_duration_us", "Time in calls that succeeded.", Microseconds(times.total()));
    Count("queue_duration_us", "Of that, waiting.", Microseconds(times[Phase::kQueue]));
    Count("compute_input_duration_us", "Of that, decoding.", Microseconds(times[Phase::kInput]));
    Count("compute_infer_duration_us", "Of that, computing.", Microseconds(times[Phase::kCompute]));
    Count("compute_output_duration_us", "Of that, replying.", Microseconds(times[Phase::kOutput]));

    Sample("nv_inference_pending_request_count", "Calls that wait.", MetricType::Gauge)
        .gauge.value = model.statistics->queued();
    Sample("nv_model_load_duration_secs", "What the last load took.", MetricType::Gauge)
        .gauge.value = Microseconds(model.load_time) / 1e6;
    Sample("tensord_model_memory_bytes", "Weights and plans.", MetricType::Gauge).gauge.value =
        static_cast<double>(model.account->charged());
    Sample("tensord_model_batch_size", "For each row, the rows of its batch.",
           MetricType::Histogram)
        .histogram = BatchSizes(totals);
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  ClientMetric& Sample(const std::string& name, const char* help, MetricType type) {
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {name, help, type, {}});
    ClientMetric& sample = family->metric.emplace_back();
    sample.label = labels_;
    return sample;
  }

  ClientMetric& Count(const std::string& name, const char* help, auto value) {
    ClientMetric& sample = Sample("nv_inference_" + name, help, MetricType::Counter);
    sample.counter.value = static_cast<double>(value);
    return sample;
  }

  std::vector<prometheus::MetricFamily> families_;
  std::vector<ClientMetric::Label> labels_;
};

}  // namespace

std::string ModelMetricsPage(const ModelStore& models) {
  Page page;
  for (const ModelState& state : models.States()) {
    if (state.model != nullptr) page.Add(*state.model);
  }
  return page.Text();
}

}  // namespace tensord
