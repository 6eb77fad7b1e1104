#include "server/models/model_file.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "server/formats/triton/warm_up.h"
#include "server/models/settings.h"

namespace tensord {
namespace {

// Fills in what the file leaves open.
absl::Status InferOutputs(Model& model, const Environment& environment) {
  std::vector<Type> inputs;
  for (const Parameter& input : model.function->inputs()) {
    Type& type = inputs.emplace_back();
    if (!input.dtype || !input.axes) continue;
    type = SymbolicSpec{*input.dtype, {}};
    for (const Axis& axis : *input.axes)
      type->dims.push_back(axis.size < 0 ? Size::Unknown() : axis.size);
  }
  ASSIGN_OR_RETURN(const std::vector<Type> types, model.function->ResultTypes(inputs, environment));
  model.outputs.resize(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    Parameter& output = model.outputs[i];
    output.name = model.function->outputs()[i];
    if (!types[i]) continue;
    output.dtype = types[i]->dtype;
    if (!output.axes || std::ssize(*output.axes) != types[i]->rank())
      output.axes.emplace(types[i]->rank());
    for (int axis = 0; axis < types[i]->rank(); ++axis)
      (*output.axes)[axis].size = types[i]->dims[axis].constant().value_or(-1);
  }
  return absl::OkStatus();
}

Batcher::Options BatchingOf(const triton::Interface& interface, int workers) {
  constexpr uint64_t kLongestDelay = 60'000'000;
  const inference::ModelDynamicBatching& settings = interface.config.dynamic_batching();
  const auto& preferred = settings.preferred_batch_size();
  return {.workers = workers,
          .delay = std::chrono::microseconds(
              std::min(settings.max_queue_delay_microseconds(), kLongestDelay)),
          .enough_rows = preferred.empty() ? interface.config.max_batch_size()
                                           : *std::max_element(preferred.begin(), preferred.end())};
}

}  // namespace

bool ModelFile::Update(const Place& place, const ModelLoader& loader) {
  if (std::exchange(place_, place) != place) tried_.reset();
  const bool others_changed = !tried_ || tried_->OthersChanged();
  if (!others_changed && !tried_->is_fresh() && !tried_->ModelFileChanged()) return false;

  const Clock::time_point start = Clock::now();
  const auto account = std::make_shared<MemoryAccount>(loader.budget, kNoCap, Tenure::kModel);
  ModelSources sources(place_.path, loader.find);
  absl::StatusOr<std::unique_ptr<FileBytes>> file = sources.ReadModelFile(account);
  if (sources.ModelFileChanged()) return false;
  if (!others_changed && file.ok() && sources.digest() == tried_digest_) {
    tried_->AdoptStamp(sources);
    return false;
  }

  absl::StatusOr<Model> model = file.status().ok() ? absl::UnknownError("") : file.status();
  if (file.ok()) {
    loader.pool.Run([&] {
      model =
          Load(*std::move(file), sources,
               {.name = name_, .account = account, .version = version_, .statistics = statistics_},
               loader);
    });
  }
  sources.Close();
  const std::string digest = sources.digest();
  if (sources.ModelFileChanged() || sources.OthersChanged()) return false;
  status_ = model.status();
  tried_ = absl::IsUnavailable(status_) ? std::nullopt : std::optional(std::move(sources));
  tried_digest_ = digest;
  if (!model.ok()) return false;
  model->digest = digest;
  model->load_time = Clock::now() - start;
  model_ = std::make_shared<const Model>(*std::move(model));
  spdlog::info("loaded model {} with digest {}", Quote(model_->name), digest);
  return true;
}

absl::StatusOr<Model> ModelFile::Load(std::unique_ptr<FileBytes> file, ModelSources& sources,
                                      Model model, const ModelLoader& loader) const {
  if (!IsUtf8(model.name)) return InvalidArgument("its name is not UTF-8");
  CompileOptions options = loader.options;
  const std::string settings_file = place_.path.filename().replace_extension(kSettingsExtension);
  const absl::StatusOr<std::string> settings = sources.ReadBeside(place_.path, settings_file);
  if (!absl::IsNotFound(settings.status())) {
    RETURN_IF_ERROR(
        WithContext(settings.ok() ? ApplySettings(*settings, options) : settings.status(),
                    Quote(settings_file)));
  }
  const Environment environment = {loader.pool, loader.cancellation, model.account};
  const Surroundings surroundings = {
      .registry = *loader.options.registry,
      .environment = environment,
      .model = [&](std::string_view name) { return sources.Use(name, model); },
      .weights =
          [&](std::string_view name, int64_t offset, const TensorSpec& spec) {
            return sources.Weights(name, offset, spec, model.account);
          },
      .file = file.get()};
  ASSIGN_OR_RETURN(Definition definition, DecodeModel(place_.path, surroundings));
  file.reset();
  model.outputs = std::move(definition.declared_outputs);
  ASSIGN_OR_RETURN(model.function, Function::Make(std::move(definition), options, environment));
  RETURN_IF_ERROR(InferOutputs(model, environment));
  RETURN_IF_ERROR(WithContext(Configure(model, sources, environment), triton::kConfigFile));
  return model;
}

absl::Status ModelFile::Configure(Model& model, ModelSources& sources,
                                  const Environment& environment) const {
  inference::ModelConfig config =
      place_.config != nullptr ? *place_.config : inference::ModelConfig();
  config.set_name(name_);
  const triton::ReadFile read = [&](const std::string& path) {
    return sources.ReadBeside(entry_ / triton::kConfigFile, path);
  };
  ASSIGN_OR_RETURN(
      model.interface,
      triton::Interface::Make(std::move(config), {model.function->inputs(), model.outputs},
                              place_.in_version_folder, read, model.account));
  model.batcher = std::make_shared<Batcher>(BatchingOf(model.interface, environment.pool.size()));
  return triton::WarmUp(model.interface, *model.function, read, environment);
}

void ModelFile::ForgetFailure() {
  if (!status_.ok()) tried_.reset();
}

void ModelFile::AddSources(std::set<std::filesystem::path>& sources) const {
  if (tried_) tried_->AddOthers(sources);
}

void ModelFile::Report(bool another_serves) {
  const absl::Status before = std::exchange(logged_, status_);
  // A message about memory has other numbers each time.
  const bool is_new =
      absl::IsUnavailable(status_) ? !absl::IsUnavailable(before) : status_ != before;
  if (status_.ok() || !is_new) return;
  spdlog::error("cannot load model file {}{}: {}",
                Quote(place_.path.lexically_relative(entry_.parent_path()).native()),
                another_serves ? ", so the last good version stays" : "", ToStd(status_.message()));
}

}  // namespace tensord
