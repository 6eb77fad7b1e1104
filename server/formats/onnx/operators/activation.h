#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "server/formats/onnx/op.h"

// The activations that are operators, and that other operators name in an attribute.
namespace tensord::onnx {

struct Activation {
  std::string_view name;
  Value (*apply)(Value x, double alpha, double beta);
  std::vector<double> defaults = {};  // Of alpha and beta, as far as it has them.
};

const std::vector<Activation>& Activations();

// An activation with its parameters, which it takes from the front of the lists while they last.
std::function<Value(Value)> NamedActivation(const Op& op, std::string_view name,
                                            std::span<const double>& alphas,
                                            std::span<const double>& betas);

// Applies the attribute `activation`, if there is one.
Value FusedActivation(const Op& op, Value x, std::span<const double> alpha_and_beta);

Value Clip(Value x, double low, double high);

}  // namespace tensord::onnx
