// What commands print for people, and for programs.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/message.h"
#include "kernels/core/status.h"

namespace tensord::cli {

using Row = std::vector<std::string>;

// All rows have as many cells.
void PrintTable(std::string_view indent, std::vector<Row> rows);

// Nothing if there are no rows.
void PrintSection(std::string_view title, const std::vector<Row>& rows);

// On one line.
absl::Status PrintJson(const google::protobuf::Message& message);

}  // namespace tensord::cli
