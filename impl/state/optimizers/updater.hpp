#pragma once

#include <map>
#include <variant>
#include <vector>

#include "base/random.hpp"
#include "state/optimizers/update.hpp"
#include "tensor/sparse.hpp"

namespace tensorvet {

// Up to here a double counts exactly.
inline constexpr int64_t kMaxSteps = int64_t{1} << 53;

struct KeyState {
  int64_t steps = 0;
  std::vector<Tensor> tensors;  // As Optimizer::slot_name names them. A null state has none.
};

// A key with a null state is still a key: it has a count of steps.
using KeyStates = std::map<Key, KeyState>;

using Gradient = std::variant<Tensor, SparseTensor>;

// An optimizer and all of its state. It shares memory with nothing, a copy of it included. A call
// that throws leaves it as it was.
class Updater {
 public:
  explicit Updater(const Optimizer& optimizer) : Updater(optimizer, Random(optimizer.seed)) {}
  Updater(Optimizer optimizer, Random random) : optimizer_(std::move(optimizer)), random_(random) {}
  Updater(const Updater& other);
  Updater(Updater&&) = default;
  Updater& operator=(const Updater& other) { return *this = Updater(other); }
  Updater& operator=(Updater&&) = default;
  ~Updater() = default;

  const Optimizer& optimizer() const { return optimizer_; }
  const KeyStates& states() const { return states_; }
  const Random& random() const { return random_; }

  // Changes the weight in place. The gradient is dense or row_sparse, and of the weight's dtype and
  // shape. A key's first update makes its state.
  void update(Key key, const Tensor& weight, const Gradient& gradient) {
    begin_update(key, weight, gradient).run();
  }

  // Counts the step and draws its noise, and leaves the arithmetic to the caller.
  Update begin_update(Key key, const Tensor& weight, const Gradient& gradient);

  // Replaces the states of these keys, and keeps the others. Throws unless each suits the
  // optimizer.
  void set_states(KeyStates states);

 private:
  std::vector<Tensor> fresh_state(const Tensor& weight) const;
  void check_state(const KeyState& state) const;
  DType state_dtype(const Tensor& weight) const;

  Optimizer optimizer_;
  Random random_;
  KeyStates states_;
  int64_t most_steps_ = 0;  // Of any key. The schedule goes by this.
};

}  // namespace tensorvet
