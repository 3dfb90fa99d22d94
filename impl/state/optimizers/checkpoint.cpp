#include "state/optimizers/checkpoint.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "state/arrays/formats/safetensors.hpp"

namespace tensorvet {
namespace {

constexpr const char* kVersionKey = "tensorvet.checkpoint";
constexpr const char* kRandomKey = "random_stream";
constexpr std::string_view kSettingPrefix = "optimizer.";
constexpr std::string_view kWeightPrefix = "weight.";

std::string setting_text(const Attribute& value) {
  return type_of(value) == AttributeType::string ? std::get<std::string>(value) : to_string(value);
}

// No name that a setting may hold begins as a number or a list does.
Attribute setting_from_text(const std::string& text) {
  if (const auto integer = parse_integer<int64_t>(text)) return *integer;
  if (text.starts_with('[') && text.ends_with(']')) {
    Dims integers;
    for (std::string_view item : split(std::string_view(text).substr(1, text.size() - 2), ", ")) {
      if (const auto integer = parse_integer<int64_t>(item)) {
        integers.push_back(*integer);
      } else {
        return text;
      }
    }
    return integers;
  }
  char* end = nullptr;
  const double real = std::strtod(text.c_str(), &end);
  if (text.empty() || end != text.data() + text.size()) return text;
  return real;
}

std::string state_name(Key key, std::string_view slot) {
  return formatted("state.{}.{}", key, slot);
}

// Removes it, so that what is left at the end is what this release does not know.
template <class Map>
typename Map::mapped_type take_entry(Map& map, const std::string& name, std::string_view kind) {
  auto node = map.extract(name);
  if (node.empty()) fail("the checkpoint has no {} '{}'", kind, name);
  return std::move(node.mapped());
}

Updater updater_of(Metadata metadata) {
  if (!metadata.contains(kVersionKey)) {
    fail("this safetensors file is no checkpoint: its metadata has no '{}'", kVersionKey);
  }
  const std::string version = take_entry(metadata, kVersionKey, "metadata");
  if (version != std::to_string(kCheckpointFormat)) {
    fail("the checkpoint has format {}, and this release reads format {}", version,
         kCheckpointFormat);
  }
  const std::string stream = take_entry(metadata, kRandomKey, "metadata");
  const auto position = parse_integer<uint64_t>(stream);
  if (!position) fail("the checkpoint's {} is '{}', not a 64-bit number", kRandomKey, stream);
  // Other keys are left to the tools that add their own.
  Attributes settings;
  for (const auto& [name, text] : metadata) {
    if (!name.starts_with(kSettingPrefix)) continue;
    settings.set(name.substr(kSettingPrefix.size()), setting_from_text(text));
  }
  return {at_place("the checkpoint's optimizer", [&] { return Optimizer(settings); }),
          Random(*position)};
}

KeyStates take_states(std::map<std::string, Tensor>& tensors, const Optimizer& optimizer) {
  const Tensor keys = take_entry(tensors, "keys", "tensor");
  const Tensor steps = take_entry(tensors, "steps", "tensor");
  if (keys.dtype() != DType::int32 || steps.dtype() != DType::int64 || keys.rank() != 1 ||
      keys.dims() != steps.dims()) {
    fail("the checkpoint's keys and steps are {} and {}, not int32[n] and int64[n]",
         type_text(keys), type_text(steps));
  }
  KeyStates states;
  for (int64_t i = 0; i < keys.size(); ++i) {
    const auto key = static_cast<Key>(keys.bits_at(i));
    if (states.contains(key)) fail("the checkpoint lists key {} twice", key);
    KeyState& state = states[key] = {static_cast<int64_t>(steps.bits_at(i))};
    for (const std::string_view slot : optimizer.slots) {
      state.tensors.push_back(take_entry(tensors, state_name(key, slot), "tensor"));
    }
    if (auto master = tensors.extract(state_name(key, kMasterSlot))) {
      state.tensors.push_back(std::move(master.mapped()));
    }
  }
  return states;
}

}  // namespace

void write_checkpoint(ByteSink& out, const Updater& updater, const Weights& weights) {
  ArrayList list;
  Metadata& metadata = list.labels.metadata;
  metadata[kVersionKey] = std::to_string(kCheckpointFormat);
  metadata[kRandomKey] = std::to_string(updater.random().state());
  for (const auto& [name, value] : updater.optimizer().settings) {
    metadata[std::string(kSettingPrefix) + name] = setting_text(value);
  }
  const auto add = [&](std::string name, const Tensor& tensor) {
    list.labels.names.push_back(std::move(name));
    list.arrays.emplace_back(tensor);
  };
  for (const auto& [key, weight] : weights) add(formatted("{}{}", kWeightPrefix, key), weight);
  // A null state has no tensor of its own, and these two say that it exists.
  Dims keys;
  Dims steps;
  for (const auto& [key, state] : updater.states()) {
    keys.push_back(key);
    steps.push_back(state.steps);
    for (size_t i = 0; i < state.tensors.size(); ++i) {
      add(state_name(key, updater.optimizer().slot_name(i)), state.tensors[i]);
    }
  }
  add("keys", Tensor::from_integers(DType::int32, {std::ssize(keys)}, keys));
  add("steps", Tensor::from_integers(DType::int64, {std::ssize(steps)}, steps));
  write_safetensors(out, list);
}

Checkpoint read_checkpoint(ByteReader& in) {
  ArrayList list = read_arrays(in, scan_safetensors);
  if (!list.labels.opaque.empty()) {
    const auto& [position, type] = *list.labels.opaque.begin();
    fail("the checkpoint's '{}' has the dtype {}, which no optimizer takes",
         list.labels.names[position], type.dtype);
  }
  Checkpoint checkpoint{updater_of(std::move(list.labels.metadata))};
  std::map<std::string, Tensor> tensors;
  for (size_t i = 0; i < list.arrays.size(); ++i) {
    tensors.emplace(std::move(list.labels.names[i]), std::get<Tensor>(std::move(list.arrays[i])));
  }
  checkpoint.updater.set_states(take_states(tensors, checkpoint.updater.optimizer()));
  for (auto& [name, tensor] : tensors) {
    const auto key = name.starts_with(kWeightPrefix)
                         ? parse_integer<Key>(std::string_view(name).substr(kWeightPrefix.size()))
                         : std::nullopt;
    if (!key || !checkpoint.weights.emplace(*key, std::move(tensor)).second) {
      fail("the checkpoint has a tensor '{}', which is no weight and no part of a state", name);
    }
  }
  return checkpoint;
}

}  // namespace tensorvet
