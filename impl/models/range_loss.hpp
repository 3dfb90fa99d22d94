#pragma once

#include "models/model.hpp"

// The two ways in which a right node loses a value that its dtype has no room for.

namespace tensorvet {

// At or below this, an element stands for -inf in a mask.
inline constexpr double kMaskLevel = -1e30;

// "reaches 90000, past float16's 65504", if it made an infinity of finite inputs where float32
// would not have. A mask that becomes -inf is no overflow.
std::optional<std::string> overflow_in(const ModelRun& run, const Step& node);

// "saturates 12% of its elements", or that it uses few of its levels. Only QuantizeLinear does.
std::optional<std::string> saturation_in(const ModelRun& run, const Step& node);

}  // namespace tensorvet
