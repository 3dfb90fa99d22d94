#pragma once

#include "state/arrays/formats/stored_array.hpp"
#include "state/optimizers/updater.hpp"

// The stream in which MXNet's Scala updater saves its states. It holds each key's tensors and
// nothing else: no settings, no step counts and no random stream.

namespace tensorvet {

struct ScalaEntry {
  Key key;
  std::vector<Tensor> tensors;  // Empty for a null state.
};

// In the order of the stream, so that the two are each other's inverse.
std::vector<ScalaEntry> read_scala_entries(ByteReader& in);
void write_scala_entries(ByteSink& out, const std::vector<ScalaEntry>& entries);

// As a file of arrays named "KEY.POSITION". A null state is a NoArray named "KEY".
Labels scan_scala_states(ByteReader& in, const ArrayVisitor& visit);

// What Scala writes for these states, if it first met the keys in ascending order, as Module does.
void write_scala_states(ByteSink& out, const Updater& updater);

// Replaces the tensors of the stream's keys and keeps the other keys, as Scala does. If it throws,
// the updater is as it was.
void load_scala_states(ByteReader& in, Updater& updater);

}  // namespace tensorvet
