#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tensord {

// `unknown kernel "relu"; did you mean "Relu"?`, where `what` is "kernel". With no near name, lists
// the known ones if they are few. Takes bounded time however long `name` is.
std::string UnknownName(std::string_view what, std::string_view name,
                        std::span<const std::string_view> known);

// "a, b or c".
std::string JoinAlternatives(std::span<const std::string_view> names);

}  // namespace tensord
