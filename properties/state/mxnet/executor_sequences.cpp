#include "properties/registry.hpp"
#include "properties/state/mxnet/draw_symbol.hpp"
#include "properties/state/mxnet/executor_model.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxExecutorCalls = 10;
constexpr std::array kExecutorCalls{"",           "Forward", "Backward", "ReshapeExecutor",
                                    "CopyParams", "Monitor", "Dispose",  "Bind"};

class SequenceDraft {
 public:
  SequenceDraft(Choices& choices, const Domain& domain)
      : choices_(choices), domain_(domain), draft_(choices, domain) {}

  Case draw() {
    draft_.draw_layers();
    graph_ = std::make_unique<SymbolGraph>(draft_.graph());
    bind();
    for (size_t i = 0; i < kMaxExecutorCalls; ++i) {
      const Choices::Scope scope(choices_, i);
      const size_t call = choices_.weighted("call", {8, 5, 4, 6, 3, 2, 1, 1});
      const size_t back = std::min(choices_.weighted("executor", {5, 2, 1}), executors_.size() - 1);
      name_ = executors_[executors_.size() - 1 - back];
      executor_ = draft_.executor(name_);
      if (executor_ != nullptr && domain_.offers(kExecutorCalls[call])) draw_call(call);
    }
    return draft_.the_case;
  }

 private:
  void draw_call(size_t call) {
    switch (call) {
      case 0: break;
      case 1:
        forward();
        if (choices_.chance("then backward", 50)) backward();
        break;
      case 2: backward(); break;
      case 3: reshape(); break;
      case 4: copy_params(); break;
      case 5: draft_.add("monitored", "Monitor", flags({"monitor_all"}, 40), {name_}); break;
      case 6: draft_.add("disposed", "Dispose", {}, {name_}); break;
      default: bind();
    }
  }

  Attributes flags(std::initializer_list<std::string_view> names, uint32_t percent) {
    Attributes attributes;
    for (const std::string_view name : names) {
      if (choices_.chance(name, percent)) attributes.set(name, 1);
    }
    return attributes;
  }

  void bind() {
    Attributes attributes;
    if (choices_.chance("unplanned", 15)) attributes.set("planned", 0);
    if (choices_.chance("split", 25)) attributes.set("group2ctx", Strings{"a=host", "b=device:1"});
    executors_.push_back(draft_.add_bind(attributes));
  }

  // Mostly right for that variable. Now and then it has another dtype or shape, or another name.
  void add_named(size_t position, const std::string& prefix, Strings& names, Strings& inputs) {
    const DeviceArray& target = executor_->arrays()[position].array;
    const size_t flaw = choices_.weighted("flaw", {12, 2, 1, 1});
    Dims dims = target.dims();
    if (flaw == 2) dims.push_back(2);
    names.push_back(prefix + graph_->name_of(graph_->variables()[position]) +
                    (flaw == 3 ? "_misspelt" : ""));
    inputs.push_back(draft_.add_array("given", flaw == 1 ? DType::float64 : target.dtype(), dims));
  }

  void forward() {
    Attributes attributes = flags({"is_train"}, 60);
    Strings inputs{name_};
    if (choices_.chance("fed", 50)) {
      Strings names;
      add_named(0, "", names, inputs);
      attributes.set("names", names);
    }
    draft_.add("out", "Forward", attributes, inputs, graph_->heads.size() + 1);
  }

  void backward() {
    const Strings inputs =
        choices_.chance("with heads", 90) ? draft_.with_heads(name_) : Strings{name_};
    draft_.add("grad", "Backward", {}, inputs, graph_->arguments.size() + 1);
  }

  void copy_params() {
    Strings names;
    Strings inputs{name_};
    const size_t variables = executor_->arrays().size();
    const size_t first = choices_.upto("first copied", variables - 1);
    for (size_t i = first; i < variables && (i == first || choices_.chance("another", 50)); ++i)
      add_named(i, i < graph_->arguments.size() ? "arg:" : "aux:", names, inputs);
    draft_.add("copied", "CopyParams", flags({"allow_extra_params"}, 30).over({{"names", names}}),
               inputs);
  }

  void reshape() {
    Dims dims = executor_->arrays().front().array.dims();
    dims.front() =
        std::array<int64_t, 5>{1, 2, 3, 4, 0}[choices_.weighted("new batch", {3, 3, 3, 2, 1})];
    if (choices_.chance("other extent", 25)) dims.back() = choices_.between("new extent", 1, 4);
    const Attributes attributes = flags({"partial_shaping", "allow_up_sizing"}, 70);
    const std::string name =
        draft_.add("reshaped", "ReshapeExecutor", attributes.over({{"data", dims}}), {name_})[0];
    if (draft_.executor(name) != nullptr) executors_.push_back(name);
  }

  Choices& choices_;
  const Domain& domain_;
  SymbolDraft draft_;
  std::unique_ptr<SymbolGraph> graph_;  // Its first argument is the data.
  Strings executors_;
  std::string name_;  // Of the executor that the call is for.
  const Executor* executor_ = nullptr;
};

}  // namespace

Property executor_sequences() {
  return {.name = "executor_sequences",
          .claim =
              "after any series of calls an executor agrees with a fresh bind, and shares memory "
              "just where it should",
          .subject = Subject::state,
          .dtypes = kFloats,
          .hooks = "Bind Variable Apply Forward Arrays",
          .draw = [](Choices& choices,
                     const Domain& domain) { return SequenceDraft(choices, domain).draw(); },
          .check = check_against_fresh_binds,
          .share = 2};
}

}  // namespace tensorvet
