#include "server/formats/script.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord {

absl::Status Script::Sort() {
  enum class State : uint8_t { kUnseen, kOnPath, kPlaced };
  std::vector<State> states(entries.size(), State::kUnseen);
  std::vector<std::pair<int, size_t>> path;  // An entry, and its next operand.
  const auto enter = [&](int entry) {
    if (entry == kNone || states[entry] != State::kUnseen) return;
    states[entry] = State::kOnPath;
    path.emplace_back(entry, 0);
  };
  for (int root = 0; root < std::ssize(entries); ++root) {
    enter(root);
    while (!path.empty()) {
      const auto [entry, next] = path.back();
      if (next == entries[entry].operands.size()) {
        states[entry] = State::kPlaced;
        order.push_back(entry);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const int operand = entries[entry].operands[next].entry;
      if (operand != kNone && states[operand] == State::kOnPath) {
        return InvalidArgument("node %s: the graph has a cycle through this node's input %s",
                               Quote(entries[entry].name), Quote(entries[operand].name));
      }
      enter(operand);
    }
  }

  std::vector<bool> needed(entries.size());
  const auto need = [&](Ref ref) {
    if (ref.entry == kNone) return;
    needed[ref.entry] = true;
    entries[ref.entry].outputs = std::max<size_t>(entries[ref.entry].outputs, ref.output + 1);
  };
  std::ranges::for_each(outputs, need);
  for (auto entry = order.rbegin(); entry != order.rend(); ++entry) {
    if (needed[*entry]) std::ranges::for_each(entries[*entry].operands, need);
    if (!needed[*entry]) entries[*entry] = {};
  }
  std::erase_if(order, [&](int entry) { return !needed[entry]; });
  return absl::OkStatus();
}

Values Script::Trace(Builder& builder, const Values& inputs) const {
  const std::string outer_name = builder.name();
  std::vector<Values> results(entries.size());
  const auto values_of = [&](const std::vector<Ref>& refs) {
    Values values;
    for (const Ref ref : refs)
      values.push_back(ref.entry == kNone ? Value() : results[ref.entry][ref.output]);
    return values;
  };
  for (const int index : order) {
    const Entry& entry = entries[index];
    if (entry.lower == nullptr) {
      results[index] = {entry.constant.has_value() ? builder.Constant(entry.constant)
                                                   : inputs[index]};
      continue;
    }
    builder.set_name(entry.name);
    results[index] = entry.lower(builder, values_of(entry.operands), entry.outputs);
    if (const absl::Status count = CheckOutputCount(entry.outputs, results[index].size());
        !count.ok()) {
      builder.Fail(About(count, "node", entry.name));
    }
    if (const absl::Status going = builder.environment().Checkpoint(); !going.ok())
      builder.Fail(going);
    if (!builder.ok()) break;
  }
  builder.set_name(outer_name);
  Values values = builder.ok() ? values_of(outputs) : Values(outputs.size());
  for (Value& value : values) {
    if (!value) value = builder.Fail(InvalidArgument("an output is an input that was left out"));
  }
  return values;
}

Tracer TracerOf(Script script) {
  return [script = std::make_shared<const Script>(std::move(script))](
             Builder& builder, const Values& inputs) { return script->Trace(builder, inputs); };
}

}  // namespace tensord
