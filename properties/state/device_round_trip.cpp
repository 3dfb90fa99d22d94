#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"
#include "properties/operators/draw_layout.hpp"
#include "properties/registry.hpp"
#include "properties/state/draw_training.hpp"
#include "properties/state/histories.hpp"
#include "properties/state/round_trip.hpp"

namespace tensorvet {
namespace {

Case draw_moves(Choices& choices, const Domain& domain) {
  if (choices.chance("training", 50) && !(domain.dtypes & kFloats).empty())
    return draw_training_across_devices(choices, domain);
  const DType dtype = draw_dtype(choices, kDTypeQuestion, domain.dtypes & kCommonDTypes);
  const Dims dims = Draw(choices, dtype).shape();
  const Tensor plain =
      Tensor::from_bits(dtype, dims, draw_values(choices, dtype, element_count(dims), 1));
  Case the_case{.inputs = {{"x", draw_layout(choices, plain, true)}}};
  add_observed_step(the_case, {"ToDevice", {}, {"x"}, {"on_device"}});
  add_observed_step(the_case, {"ToHost", {}, {"on_device"}, {"back"}});
  the_case.variant = choices.upto("variant", 255);
  return the_case;
}

}  // namespace

Property device_round_trip() {
  return {
      .name = "device_round_trip",
      .claim =
          "tensors and optimizer state come back from a device, or resume on another, unchanged",
      .subject = Subject::state,
      .dtypes = kCommonDTypes,
      .hooks = "ToDevice ToHost",
      .draw = draw_moves,
      .check = check_histories};
}

}  // namespace tensorvet
