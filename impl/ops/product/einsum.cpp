#include <algorithm>
#include <cctype>
#include <map>

#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::ops {
namespace {

constexpr std::string_view kEllipsis = "...";

// A label is a letter. Each axis of an ellipsis gets one below those, counted from the last.
using Labels = std::string;

bool has_label(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels labels_of(std::string_view term, int64_t broadcast_axes) {
  Labels labels(term);
  if (const size_t at = labels.find(kEllipsis); at != Labels::npos)
    labels.erase(at, kEllipsis.size());
  if (!std::ranges::all_of(labels, [](unsigned char c) { return std::isalpha(c) != 0; }))
    fail("a term of equation has letters and at most one ellipsis, not '{}'", printable(term));
  for (int64_t i = 0; i < broadcast_axes && labels.size() - i != term.size(); ++i)
    labels.insert(term.find(kEllipsis), 1, static_cast<char>(kMaxRank - i));
  return labels;
}

struct Equation {
  Equation(std::string text, const std::vector<Term>& tensors) {
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    const std::string left = text.substr(0, arrow) + ",";
    int64_t broadcast_axes = 0;
    size_t start = 0;
    if (std::ranges::count(left, ',') != std::ssize(tensors))
      fail("equation must have a term for each of {}, not be \"{}\"",
           counted(tensors.size(), "input"), printable(text));
    for (const Term& x : tensors) {
      const std::string term = left.substr(start, left.find(',', start) - start);
      start += term.size() + 1;
      const int64_t unnamed = x.rank() - std::ssize(labels_of(term, 0));
      broadcast_axes = std::max(broadcast_axes, unnamed);
      add(term, labels_of(term, unnamed), x.dims());
    }
    result = arrow == std::string::npos ? implied_result()
                                        : labels_of(text.substr(arrow + 2), broadcast_axes);
    for (const char label : result) {
      if (!extents.contains(label) || std::ranges::count(result, label) > 1)
        fail("the result of '{}' must name axes of the inputs, each once", printable(text));
    }
  }

  void add(std::string_view term, const Labels& labels, const Dims& dims) {
    if (labels.size() != dims.size())
      fail("the term '{}' does not have the rank of shape {}", term, bracketed(dims));
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      int64_t& extent = extents.try_emplace(labels[axis], 1).first->second;
      if (extent != 1 && dims[axis] != 1 && extent != dims[axis])
        fail("the axes of one label must agree, not be {} and {}", extent, dims[axis]);
      if (dims[axis] != 1) extent = dims[axis];
    }
    inputs.push_back(labels);
  }

  Labels implied_result() const {
    const Labels all = joined(inputs, "");
    return labels_where(
        [&](char it) { return it <= kMaxRank || std::ranges::count(all, it) == 1; });
  }

  template <class Predicate>
  Labels labels_where(Predicate holds) const {
    Labels labels;
    for (const auto& [label, extent] : extents) labels.append(holds(label) ? 1 : 0, label);
    return labels;
  }

  Dims dims_of(const Labels& labels) const {
    Dims dims;
    for (const char label : labels) dims.push_back(extents.at(label));
    return dims;
  }

  int64_t count_of(const Labels& labels) const { return element_count(dims_of(labels)); }

  // With an axis for each of `wanted`. A label that it has twice gives a diagonal.
  Term arranged(Term x, const Labels& own, const Labels& wanted) const {
    const Dims dims = x.dims();
    const Dims own_strides = row_major_strides(dims);
    Term positions = x.owner().integers({}, {0});
    for (size_t axis = 0; axis < own.size(); ++axis) {
      Dims line(wanted.size(), 1);
      line[wanted.find(own[axis])] = dims[axis];
      positions = positions + numbering(x.owner(), line) * static_cast<double>(own_strides[axis]);
    }
    return x.reshaped({x.size()}).gathered(0, positions).expanded(dims_of(wanted));
  }

  std::vector<Labels> inputs;
  Labels result;
  std::map<char, int64_t> extents;
};

// A scalar that no contraction of some of the operands exceeds, in whatever order.
Term largest_partial_product(const Call& in) {
  Term bound = like(in[0].widened(), 1);
  for (const Term& operand : in.inputs) {
    const Term total = operand.widened().then("Abs").reshaped({operand.size()}).sum({0});
    // It rounds such a sum to the dtype, where it may overflow sooner.
    bound = bound * (total.as(operand.dtype()).widened().reshaped({}) + 1);
  }
  return bound;
}

// One product of matrices sums over every label at once, so its bound admits any order of pairs.
std::vector<Term> contracted(Call& in) {
  const Equation equation(in.word("equation"), in.inputs);
  const DType dtype = in[0].dtype();
  const auto operand = [&](size_t i) {
    return in[i].as(is_float(dtype) || kWideIntegers.contains(dtype) ? dtype : DType::int64);
  };
  const size_t last = in.inputs.size() - 1;
  const Labels earlier = joined(std::span(equation.inputs).first(last), "");
  const auto kept = [&](bool by_earlier, bool by_last) {
    return equation.labels_where([&](char it) {
      return has_label(equation.result, it) && has_label(earlier, it) == by_earlier &&
             has_label(equation.inputs[last], it) == by_last;
    });
  };
  const Labels batch = kept(true, true);
  const Labels rows = kept(true, false);
  const Labels columns = kept(false, true);
  const Labels summed =
      equation.labels_where([&](char it) { return !has_label(equation.result, it); });
  Term y = equation.arranged(operand(last), equation.inputs[last], batch + summed + columns)
               .reshaped({equation.count_of(batch), equation.count_of(summed),
                          equation.count_of(columns)});
  if (last > 0) {
    const std::string order = batch + rows + summed;
    Term left = equation.arranged(operand(0), equation.inputs[0], order);
    for (size_t i = 1; i < last; ++i)
      left = left * equation.arranged(operand(i), equation.inputs[i], order);
    // A runtime may sum an operand's own labels first, and round that to the dtype.
    const auto is_shared = [&](char it) {
      return has_label(earlier, it) && has_label(equation.inputs[last], it);
    };
    const bool has_other_orders =
        is_float(dtype) && (last > 1 || !std::ranges::all_of(summed, is_shared));
    if (has_other_orders) {
      const double rounding = static_cast<double>(last + 1) * float_format(dtype).unit_roundoff();
      left = left * in.g.number(1, dtype, rounding);
    }
    y = matrix_product(left.reshaped({y.extent(0), equation.count_of(rows), y.extent(1)}), y);
    if (has_other_orders) y = y + doubt_of_overflow(largest_partial_product(in), 1).as(dtype);
  } else {
    y = y.sum({1});
  }
  return {equation
              .arranged(y.reshaped(equation.dims_of(batch + rows + columns)),
                        batch + rows + columns, equation.result)
              .as(dtype)};
}

void draw_einsum(Draw& draw) {
  Choices& choices = draw.choices();
  const Labels letters = Labels("ijkBl").substr(0, choices.between("labels", 2, 5));
  std::map<char, int64_t> extents;
  for (const char label : letters) extents[label] = draw.extent();
  Dims batch = choices.chance("ellipsis", 25) ? draw.shape(1, 2) : Dims{};
  const std::string lead(batch.empty() ? "" : kEllipsis);
  Strings terms(1 + choices.weighted("inputs", {3, 6, 1}));
  for (std::string& term : terms) {
    Dims dims = batch;
    for (const int64_t at : draw.shuffled(counting(std::ssize(letters)))) {
      if (term.size() < 4 && !choices.chance("label skipped", 35)) term += letters[at];
    }
    if (!term.empty() && extents[term[0]] <= 9 && choices.chance("a diagonal", 12)) term += term[0];
    for (const char label : term) dims.push_back(extents[label]);
    draw.data(dims);
    term.insert(0, lead);
  }
  std::string equation = joined(terms, choices.chance("spaced", 15) ? ", " : ",");
  Labels result = lead;
  for (const int64_t at : draw.shuffled(counting(std::ssize(letters)))) {
    if (has_label(equation, letters[at]) && !choices.chance("summed", 40)) result += letters[at];
  }
  if (!choices.chance("implicit", 20) || equation.empty()) equation += "->" + result;
  draw.attributes.set("equation", equation);
}

}  // namespace

Operator einsum() {
  return differentiable(
      {.name = "Einsum",
       .dtypes = kNumbers,
       .operands = {{.name = "x", .arity = Operand::Arity::variadic}},
       .attributes = {{"equation", AttributeType::string}},
       .draw = draw_einsum,
       .breaches = {breach::missing_attribute("equation"),
                    breach::attribute("equation", "a,b,c,d,e", "a term for each")}},
      contracted);
}

}  // namespace tensorvet::ops
