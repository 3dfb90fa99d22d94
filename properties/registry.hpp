#pragma once

#include "search/property.hpp"

namespace tensorvet {

// Each of these also gives the engine the state steps that its properties need, so a program calls
// one before it reads a case. A defect that several find is shown by the earliest.
Properties all_properties();
// All that a plugin's fuzzer needs. It goes without MXNet's Executor, which is large.
Properties plugin_properties();

// Each is defined in the file of its name.
Property operator_values();
Property operator_layouts();
Property inference();
Property operator_gradients();
Property operator_rejects();
Property graph_modes();
Property fused_kernels();
Property call_sequences();
Property invariances();
Property shape_round_trip();
Property tensor_round_trip();
Property optimizer_values();
Property optimizer_resume();
Property cursor_resume();
Property trainer_resume();
Property loader_resume();
Property case_round_trip();
Property device_round_trip();
Property symbol_round_trip();
Property executor_modes();
Property executor_sequences();
Property custom_op();

}  // namespace tensorvet
