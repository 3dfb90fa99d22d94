#pragma once

#include "search/property.hpp"

namespace tensorvet {

bool can_quantize(const Domain& domain);

// A graph in float32 as a quantizer rewrites it: each activation passes through QuantizeLinear and
// DequantizeLinear, and each weight is dequantized from integers.
Case draw_quantized_graph(Choices& choices, const Domain& domain);

}  // namespace tensorvet
