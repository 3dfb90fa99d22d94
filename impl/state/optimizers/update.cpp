#include "state/optimizers/update.hpp"

#include "state/optimizers/estimate.hpp"
#include "state/optimizers/machine_math.hpp"
#include "tensor/rows.hpp"

namespace tensorvet {
namespace {

// The weights that the rule works on: the master copy, if there is one.
const Tensor& working_weight(const Update& update) {
  const bool has_master = update.targets.size() > 1 + update.optimizer.slots.size();
  return has_master ? update.targets.back() : update.targets.front();
}

// The new value of one element of a target.
template <class Number>
const Number& result_for(const Update& update, size_t target,
                         const ParameterElement<Number>& element) {
  const bool is_slot = target > 0 && target <= update.optimizer.slots.size();
  return is_slot ? element.state[target - 1] : element.weight;
}

template <class Math>
std::vector<typename Rules<Math>::Element> updated_elements(const Update& update,
                                                            const Math& math) {
  std::vector<typename Rules<Math>::Element> elements(update.gradient.size());
  const auto fill = [&](const std::vector<double>& values, auto member_of) {
    for (size_t i = 0; i < values.size(); ++i) member_of(elements[i]) = math.operand(values[i]);
  };
  const auto changing = [&](const Tensor& target) {
    return (update.rows ? take_rows(target, *update.rows) : target).reals();
  };
  fill(changing(working_weight(update)), [](auto& e) -> auto& { return e.weight; });
  fill(update.gradient.reals(), [](auto& e) -> auto& { return e.gradient; });
  fill(update.noise, [](auto& e) -> auto& { return e.noise; });
  for (size_t slot = 0; slot < update.optimizer.slots.size(); ++slot) {
    fill(changing(update.targets[1 + slot]), [&](auto& e) -> auto& { return e.state[slot]; });
  }
  Rules<Math>(math, update.optimizer, update.rates).apply(elements);
  return elements;
}

template <class Real>
void run_in(const Update& update) {
  const auto elements = updated_elements(update, MachineMath<Real>());
  std::vector<double> values(elements.size());
  for (size_t i = 0; i < update.targets.size(); ++i) {
    for (size_t j = 0; j < values.size(); ++j) values[j] = result_for(update, i, elements[j]);
    const Tensor& target = update.targets[i];
    const Tensor result = Tensor::from_reals(target.dtype(), update.gradient.dims(), values);
    if (update.rows) {
      put_rows(target, *update.rows, result);
    } else {
      target.assign(result);
    }
  }
}

}  // namespace

void Update::run() const {
  if (gradient.dtype() == DType::float64) {
    run_in<double>(*this);
  } else {
    run_in<float>(*this);
  }
}

std::vector<ReferenceTensor> Update::expected(const Arithmetic& declared) const {
  const DType dtype = working_weight(*this).dtype();
  const EstimateMath math(dtype, declared, optimizer.setting_format());
  const auto elements = updated_elements(*this, math);
  const size_t width = rows && !rows->empty() ? elements.size() / rows->size() : 0;

  std::vector<ReferenceTensor> results;
  for (size_t i = 0; i < targets.size(); ++i) {
    auto& bounds =
        std::get<std::vector<Bounded>>(results.emplace_back(to_reference(targets[i])).elements);
    const RealMath narrowing(targets[i].dtype(), {.flush_to_zero = declared.flush_to_zero});
    for (size_t j = 0; j < elements.size(); ++j) {
      const Bounded bound = math.result(result_for(*this, i, elements[j]));
      bounds[rows ? (*rows)[j / width] * width + j % width : j] =
          targets[i].dtype() == dtype ? bound : narrowing.store(bound);
    }
  }
  return results;
}

}  // namespace tensorvet
