#include "triage/explain.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

constexpr size_t kShownSummaryBytes = 600;
constexpr size_t kShownInputBytes = 80;
constexpr size_t kShownOutputLines = 5;

std::string explain_input(const Case& the_case, size_t position) {
  const Input& input = the_case.inputs[position];
  const Tensor& tensor = input.tensor;
  if (input.is_a_pattern()) {
    return formatted("{}: {}{}, which repeats {}", input.name, name_of(tensor.dtype()),
                     bracketed(input.dims()), tensor_text(tensor));
  }
  const std::string text = formatted("{}: {}", input.name, tensor_text(tensor));
  Strings remarks;
  if (!tensor.is_plain()) {
    remarks.push_back(
        formatted("strides {}, offset {}", bracketed(tensor.strides()), tensor.offset()));
  }
  if (const size_t owner = storage_owner(the_case, position); owner != position) {
    remarks.push_back("a view of " + the_case.inputs[owner].name);
  }
  if (!input.reuses.empty()) remarks.push_back("in the tensor of " + input.reuses);
  if (input.constant) remarks.emplace_back("constant");
  if (input.declared) remarks.push_back("declared " + to_string(*input.declared));
  return remarks.empty() ? text : formatted("{}  ({})", text, joined(remarks, "; "));
}

Strings with_blanks(Strings names) {
  std::ranges::replace(names, "", "_");
  return names;
}

std::string explain_step(const Step& step);

// "{a, b: c = Add(a, b); return c}"
std::string explain_graph(const Graph& graph) {
  constexpr size_t kShownSteps = 6;
  if (graph.steps.size() > kShownSteps) return "a graph of " + counted(graph.steps.size(), "step");
  const std::string inputs =
      joined(graph.inputs, ", ", [](const Graph::Parameter& it) { return it.name; });
  return formatted("{{{}{}{}; return {}}}", inputs, inputs.empty() ? "" : ": ",
                   joined(graph.steps, "; ", explain_step), joined(graph.outputs));
}

std::string explain_step(const Step& step) {
  Strings arguments = with_blanks(step.inputs);
  for (const auto& [name, value] : step.attributes) {
    const auto* graph = std::get_if<Subgraph>(&value);
    arguments.push_back(name + "=" +
                        (graph != nullptr && *graph ? explain_graph(**graph) : to_string(value)));
  }
  std::string text =
      formatted("{} = {}({})", joined(with_blanks(step.outputs)), step.op, joined(arguments));
  for (const auto& [output, input] : step.in_place) {
    text += formatted("  ({} written over {})", output, input);
  }
  return text;
}

std::string explain_extents(const Step& step) {
  if (!step.body) return "";
  Strings named;
  for (const auto& [name, value] : step.body->fixed_symbols()) {
    if (type_of(value) == AttributeType::integer) named.push_back(name + "=" + to_string(value));
  }
  return named.empty() ? "" : formatted("  ({})", joined(named));
}

// Stack traces begin with the innermost frame.
std::string first_lines(const std::string& text) {
  std::vector<std::string_view> lines;
  for (const std::string_view line : split(text, "\n")) {
    if (!line.empty() && lines.size() < kShownOutputLines)
      lines.push_back(line.substr(0, kShownSummaryBytes));
  }
  return joined(lines, "\n");
}

}  // namespace

std::string indented(std::string_view text, std::string_view indent) {
  std::string result;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    result += formatted("{}{}\n", indent, printable(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

std::string explain_case(const Case& the_case) {
  std::string text;
  for (size_t i = 0; i < the_case.inputs.size(); ++i) {
    text += "    " + printable(explain_input(the_case, i)) + "\n";
  }
  for (const Step& step : the_case.steps) {
    text += "    " + printable(explain_step(step) + explain_extents(step)) + "\n";
    if (!step.runs_backward()) continue;
    text += "    " +
            printable(formatted("{} = backward({})", joined(with_blanks(step.gradients)),
                                joined(with_blanks(step.heads)))) +
            "\n";
  }
  return text;
}

std::string explain_finding(const Finding& finding) {
  Strings setting{finding.the_case.property};
  if (!finding.remark.empty()) setting.push_back(finding.remark);
  if (!finding.origin.empty()) setting.push_back(finding.origin);
  std::string text = formatted("{}  ({})\n", finding.id(), printable(joined(setting)));
  text += explain_case(finding.the_case);
  if (finding.fuzzed && !finding.has_case()) {
    const std::string& input = finding.fuzzed->input;
    text += formatted("    {}: {}{}\n", counted(input.size(), "byte"),
                      printable(input.substr(0, kShownInputBytes)),
                      input.size() > kShownInputBytes ? "..." : "");
  }
  text += indented(finding.failure.summary.substr(0, kShownSummaryBytes), "  ");
  // A refusal's summary has its exception and its line already.
  if (finding.failure.kind != Kind::error)
    text += indented(first_lines(finding.failure.detail), "  | ");
  if (finding.knows_its_needs()) text += formatted("  needs: {}\n", finding.explanation());
  if (!finding.clue.empty()) text += formatted("  clue: {}\n", printable(finding.clue));
  if (!finding.nodes.empty()) text += formatted("  at: {}\n", printable(joined(finding.nodes)));
  if (!finding.repeats) text += "  does not always repeat\n";
  if (finding.cases > 1) {
    text += formatted("  seen in {}{}{}\n", counted(finding.cases, "case"),
                      finding.seen_in.empty() ? "" : ": ", joined(finding.seen_in.names()));
  }
  if (const std::optional<Relapse>& relapse = finding.relapse) {
    text += "  it has spread: this case passed when it was accepted\n" +
            explain_case(*relapse->the_case) +
            indented(relapse->summary.substr(0, kShownSummaryBytes), "  ");
  }
  return text;
}

}  // namespace tensorvet
