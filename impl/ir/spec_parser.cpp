#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <set>

#include "ir/spec_parser.hpp"

namespace tensorvet {
namespace {

constexpr int kMaxNesting = 64;

bool is_word_letter(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }
bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }

// A token is a word, a number, a quoted string, a run of dots, or one other character. The end of a
// line is ";", except inside brackets.
class SpecTokens {
 public:
  explicit SpecTokens(std::string_view text) : rest_(text) { advance(); }

  std::string_view peek() const { return next_; }
  bool at_end() const { return next_.empty(); }
  bool at_word() const { return !at_end() && is_word_letter(next_[0]) && !is_digit(next_[0]); }
  bool at_number() const {
    return next_ == "-" || next_ == "inf" || (!at_end() && is_digit(next_[0]));
  }

  std::string take() {
    std::string token(next_);
    advance();
    return token;
  }

  bool accept(std::string_view token) { return next_ == token && !take().empty(); }

  void require(std::string_view token) {
    if (!accept(token)) expected(formatted("'{}'", token));
  }

  std::string word(std::string_view what) {
    if (!at_word()) expected(what);
    return take();
  }

  Attribute number() {
    std::string text = accept("-") ? "-" : "";
    text += next_;
    // libc++ 19 has no from_chars for floats.
    char* rest = nullptr;
    errno = 0;
    const double real = std::strtod(text.c_str(), &rest);
    if (text.empty() || *rest != '\0' || errno != 0 || std::isnan(real)) expected("a number");
    advance();
    const std::optional<int64_t> whole = parse_integer<int64_t>(text);
    return whole ? Attribute(*whole) : Attribute(real);
  }

  [[noreturn]] void reject(std::string_view problem) const { fail("line {}: {}", line_, problem); }

  [[noreturn]] void expected(std::string_view what) const {
    reject(formatted("expected {}, not {}", what,
                     at_end() || next_ == ";" ? "the end" : formatted("'{}'", printable(next_))));
  }

 private:
  void advance() {
    if (std::exchange(ends_line_, false)) ++line_;
    while (!rest_.empty() &&
           (rest_[0] == '#' || std::isspace(static_cast<uint8_t>(rest_[0])) != 0)) {
      const char first = rest_[0];
      rest_.remove_prefix(first == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
      if (first != '\n') continue;
      if (depth_ == 0) {
        next_ = ";";
        ends_line_ = true;
        return;
      }
      ++line_;
    }
    next_ = rest_.substr(0, rest_.empty() ? 0 : length_of_next());
    rest_.remove_prefix(next_.size());
    if (next_ == "(" || next_ == "[") ++depth_;
    if (next_ == ")" || next_ == "]") --depth_;
  }

  size_t length_of_next() const {
    const char first = rest_[0];
    if (first == '.') return std::min(rest_.find_first_not_of('.'), rest_.size());
    if (first == '"' || first == '\'') {
      const size_t end = rest_.find(first, 1);
      if (end == std::string_view::npos) reject("a string has no end");
      return end + 1;
    }
    size_t length = 1;
    const auto continues_number = [&](char c) {
      return (c == '.' && !rest_.substr(length).starts_with("..")) ||
             ((c == '-' || c == '+') && std::tolower(rest_[length - 1]) == 'e');
    };
    while (is_word_letter(first) && length < rest_.size() &&
           (is_word_letter(rest_[length]) || (is_digit(first) && continues_number(rest_[length]))))
      ++length;
    return length;
  }

  std::string_view rest_;
  std::string_view next_;
  int line_ = 1;
  int depth_ = 0;
  bool ends_line_ = false;
};

class SpecParser {
 public:
  explicit SpecParser(std::string_view text) : in_(text) {}

  Graph parse() && {
    while (!in_.at_end()) {
      if (in_.accept(";")) continue;
      if (!spec_.outputs.empty()) in_.expected("nothing after the return");
      statement();
      if (!in_.at_end() && !in_.accept(";")) in_.expected("the end of the statement");
    }
    mark_extents();
    return std::move(spec_);
  }

 private:
  void statement() {
    if (in_.accept("return")) return results();
    Strings names;
    do {
      names.push_back(defined(in_.word("a name")));
    } while (in_.accept(","));
    if (in_.accept("=")) {
      const std::string op = in_.at_word() ? in_.take() : "";
      if (op.empty() || !in_.accept("("))
        in_.reject(formatted("{} must be the result of an operator", names.front()));
      return call(op, names, 0);
    }
    if (!in_.accept(":")) in_.expected("':' or '='");
    if (names == Strings{"ties"} && in_.accept("any")) {
      spec_.has_free_ties = true;
      return;
    }
    if (in_.at_number()) return declare(number(), names, spec_.symbols);
    declare(argument(), names, spec_.inputs);
  }

  template <class Item>
  static void declare(Item item, const Strings& names, std::vector<Item>& all) {
    for (const std::string& name : names) {
      item.name = name;
      all.push_back(item);
    }
  }

  std::string defined(std::string name) {
    if (!names_.insert(name).second) in_.reject(formatted("{} is defined twice", name));
    return name;
  }

  int64_t whole(const Attribute& value, int64_t least) const {
    const auto* it = std::get_if<int64_t>(&value);
    if (it == nullptr || *it < least || *it > Graph::Symbol::kUnbounded)
      in_.reject(formatted("expected a whole number of {} to {}, not {}", least,
                           Graph::Symbol::kUnbounded, to_string(value)));
    return *it;
  }

  // 1e-5 | 1e-6, or 8..4096 step 8
  Graph::Symbol number() {
    Graph::Symbol it{.is_extent = false};
    const Attribute first = in_.number();
    if (in_.accept("..")) {
      it.low = whole(first, -Graph::Symbol::kUnbounded);
      if (in_.at_number()) it.high = whole(in_.number(), it.low);
      if (in_.accept("step")) it.step = whole(in_.number(), 1);
      return it;
    }
    for (it.listed = {first}; in_.accept("|");) it.listed.push_back(in_.number());
    if (std::ranges::count(it.listed, AttributeType::real, type_of) == 0) return it;
    for (Attribute& value : it.listed) {
      // The kernel gets what an operator's attribute would hold.
      const double real = kFloat32.round(Attributes{{"", value}}.real(""));
      if (std::isinf(real)) in_.reject(formatted("{} is beyond float32", to_string(value)));
      value = real;
    }
    return it;
  }

  Size size() {
    Size sum;
    do {
      sum.emplace_back();
      do {
        sum.back().push_back(in_.at_number() ? Quantity(whole(in_.number(), 0))
                                             : Quantity(in_.word("an extent")));
      } while (in_.accept("*"));
    } while (in_.accept("+"));
    return sum;
  }

  // int64[..., 2*n], of which any dtype has been taken.
  Graph::Parameter type(const std::string& dtype) {
    Graph::Parameter it;
    if (!dtype.empty()) it.dtype = parse_dtype(dtype);
    in_.require("[");
    it.has_leading_axes = in_.accept(Graph::kLeadingAxes);
    for (bool is_first = !it.has_leading_axes; !in_.accept("]"); is_first = false) {
      if (!is_first && !in_.accept(",")) in_.expected("',' or ']'");
      if (in_.peek() != "]") it.shape.push_back(size());
    }
    return it;
  }

  // int64[rows] below vocabulary
  Graph::Parameter argument() {
    Graph::Parameter it = type(in_.at_word() ? in_.take() : "");
    while (in_.at_word()) {
      if (in_.accept("positive")) {
        it.is_positive = true;
      } else if (in_.accept("moderate")) {
        it.values = Values::moderate;
      } else if (in_.accept("small")) {
        it.values = Values::small;
      } else if (in_.accept("below")) {
        it.below = size();
        if (in_.accept("or")) it.ignored = whole(in_.number(), -Graph::Symbol::kUnbounded);
      } else if (in_.accept("distinct")) {
        it.distinct = Graph::Parameter::Distinct::everywhere;
      } else if (in_.accept("distinct_in_rows")) {
        it.distinct = Graph::Parameter::Distinct::in_rows;
      } else {
        in_.expected("positive, moderate, small, below, distinct or distinct_in_rows");
      }
    }
    return it;
  }

  std::string fresh_name(std::string_view stem) { return formatted("{}#{}", stem, ++fresh_names_); }

  Symbolic list() {
    Symbolic it{.is_list = true};
    while (!in_.accept("]")) {
      const Attribute item = in_.at_number() ? in_.number() : in_.word("a number or a name");
      const auto* word = std::get_if<std::string>(&item);
      const auto* real = std::get_if<double>(&item);
      it.terms.push_back(word != nullptr   ? Quantity(*word)
                         : real != nullptr ? Quantity(*real)
                                           : Quantity(std::get<int64_t>(item)));
      if (in_.peek() != "]" && !in_.accept(",")) in_.expected("',' or ']'");
    }
    return it;
  }

  // A call within it becomes a step, and is named by its result.
  Attribute value(int depth) {
    if (in_.at_number()) return in_.number();
    if (in_.peek().starts_with('"') || in_.peek().starts_with('\'')) {
      const std::string quoted = in_.take();
      return quoted.substr(1, quoted.size() - 2);
    }
    if (in_.accept("[")) return list();
    std::string name = in_.word("a value");
    if (in_.accept("(")) {
      const std::string op = std::exchange(name, fresh_name(name));
      call(op, {name}, depth + 1);
    }
    return Symbolic{{name}};
  }

  // What is passed by keyword stays an attribute, since only the operator knows which are operands.
  void call(const std::string& op, Strings outputs, int depth) {
    if (depth > kMaxNesting) in_.reject(formatted("it nests deeper than {}", kMaxNesting));
    Step step{.op = op, .outputs = std::move(outputs)};
    while (!in_.accept(")")) {
      Attribute given = value(depth);
      const std::string* name = name_in(given);
      if (name != nullptr && in_.accept("=")) {
        if (step.attributes.has(*name)) in_.reject(formatted("{} is given {} twice", op, *name));
        step.attributes.set(*name, value(depth));
      } else if (name != nullptr) {
        step.inputs.push_back(*name);
      } else {
        spec_.numbers.set(step.inputs.emplace_back(fresh_name("number")), std::move(given));
      }
      if (in_.peek() != ")" && !in_.accept(",")) in_.expected("',' or ')'");
    }
    spec_.steps.push_back(std::move(step));
  }

  // return Relu(x), sum in residual, or with no reference, return [rows, n], int64[rows]
  void results() {
    do {
      const std::string word = in_.at_word() ? in_.take() : "";
      spec_.outputs.push_back(in_.peek() == "[" ? open_result(word) : computed_result(word));
      if (in_.accept("in")) write_over(spec_.outputs.back(), in_.word("an input"));
    } while (in_.accept(","));
    if (!spec_.open_results.empty() && !spec_.steps.empty())
      in_.reject("a spec that returns a shape has no steps, and returns only shapes");
  }

  std::string next_output() {
    return defined(spec_.outputs.empty() ? "out" : formatted("out{}", spec_.outputs.size()));
  }

  std::string open_result(const std::string& dtype) {
    return spec_.open_results.emplace_back(type(dtype)).name = next_output();
  }

  std::string computed_result(std::string name) {
    if (!name.empty() && in_.accept("(")) {
      const std::string op = std::exchange(name, next_output());
      call(op, {name}, 0);
    }
    const auto makes_it = [&](const Step& step) {
      return std::ranges::count(step.outputs, name) > 0;
    };
    if (std::ranges::none_of(spec_.steps, makes_it) || std::ranges::count(spec_.outputs, name) > 0)
      in_.reject(formatted("output {} must be an operator's result, and no other output",
                           spec_.outputs.size()));
    return name;
  }

  void write_over(const std::string& output, const std::string& input) {
    if (std::ranges::count(spec_.inputs, input, &Graph::Parameter::name) == 0 ||
        std::ranges::any_of(spec_.in_place, [&](const auto& pair) { return pair.second == input; }))
      in_.reject(formatted("{} must be an input that no other output is written over", input));
    spec_.in_place[output] = input;
  }

  void mark_extent(const std::string& name) {
    auto found = std::ranges::find(spec_.symbols, name, &Graph::Symbol::name);
    if (found == spec_.symbols.end()) {
      if (names_.contains(name)) fail("{} is both a tensor and an extent", name);
      found = spec_.symbols.insert(found, {name});
    }
    found->is_extent = true;
    const auto is_extent = [](const Attribute& value) {
      const auto* it = std::get_if<int64_t>(&value);
      return it != nullptr && *it >= 0 && *it <= Graph::Symbol::kUnbounded;
    };
    if (found->low < 0 || !std::ranges::all_of(found->listed, is_extent))
      fail("{} is an extent, so its values are whole numbers of 0 or more", name);
    std::ranges::sort(found->listed, {}, [](const Attribute& it) { return std::get<int64_t>(it); });
  }

  void mark_extents() {
    std::vector<Graph::Parameter> typed = spec_.inputs;
    typed.insert(typed.end(), spec_.open_results.begin(), spec_.open_results.end());
    for (const Graph::Parameter& argument : typed) {
      std::vector<Size> sizes = argument.shape;
      if (argument.below) sizes.push_back(*argument.below);
      for (const Size& sum : sizes) {
        for (const std::vector<Quantity>& product : sum) {
          for (const Quantity& factor : product) {
            if (const auto* name = std::get_if<std::string>(&factor)) mark_extent(*name);
          }
        }
      }
    }
  }

  SpecTokens in_;
  Graph spec_;
  std::set<std::string> names_;
  int fresh_names_ = 0;
};

}  // namespace

Graph parse_spec(std::string_view text, size_t most_bytes) {
  if (text.size() > most_bytes)
    fail("it has {}; the limit is {}", counted(text.size(), "byte"), with_commas(most_bytes));
  Graph spec = SpecParser(text).parse();
  if (spec.outputs.empty()) fail("it has no return");
  return spec;
}

Graph parse_declarations(std::string_view text) { return SpecParser(text).parse(); }

}  // namespace tensorvet
