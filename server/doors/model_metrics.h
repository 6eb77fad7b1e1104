#pragma once

#include <string>

#include "server/models/model_store.h"

namespace tensord {

// The metrics of each version of each model, in Prometheus's text format. They go by Triton's names
// where it has one.
std::string ModelMetricsPage(const ModelStore& models);

}  // namespace tensord
