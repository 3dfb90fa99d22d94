#include "state/arrays/formats/npy.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.hpp"

namespace tensorvet {
namespace {

// The most that version 1 can state. NumPy itself stops at 10,000 unless told otherwise.
constexpr uint32_t kMaxNpyHeaderBytes = UINT16_MAX;
constexpr size_t kNpyAlignment = 64;

// NumPy leaves room for the outermost extent to grow to this many digits.
constexpr size_t kGrowthDigits = 21;

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, however it is spaced, quoted
// and ordered.
class NpyHeaderParser {
 public:
  NpyHeaderParser(std::string_view text, uint64_t end) : rest_(text), end_(end) {}

  StoredTensor parse() {
    std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
    items('{', '}', [&] {
      const std::string_view key = string();
      if (missing.erase(key) == 0) reject(formatted("the key '{}' is unknown or repeated", key));
      expect(':');
      if (key == "descr") descr();
      if (key == "fortran_order") stored_.column_major = boolean();
      if (key == "shape") items('(', ')', [&] { extent(); });
    });
    if (!missing.empty()) reject(formatted("the key '{}' is missing", *missing.begin()));
    skip_space();
    if (!rest_.empty()) reject("text follows the dictionary");
    return stored_;
  }

 private:
  [[noreturn]] void reject(std::string_view problem) const {
    fail("the header at byte {}: {}", end_ - rest_.size(), problem);
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(char token) {
    if (!accept({&token, 1})) reject(formatted("expected '{}'", token));
  }

  template <class Item>
  void items(char open, char close, Item item) {
    expect(open);
    while (!accept({&close, 1})) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t length = rest_.find(quote);
    if (quote == '\0' || length == std::string_view::npos) reject("expected a string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) reject("expected True or False");
    return false;
  }

  void extent() {
    if (std::ssize(stored_.dims) == kMaxRank) {
      reject(formatted("the rank is above the limit of {}", kMaxRank));
    }
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) reject("expected an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integer.
    stored_.dims.push_back(value);
  }

  void descr() {
    if (accept("[")) reject("the dtype is structured; only numbers and bool can be read");
    const std::string_view text = string();
    const std::string_view code = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
    stored_.big_endian = text.starts_with('>');
    for (const DType dtype : kCommonDTypes.members()) {
      stored_.dtype = dtype;
      if (!code.empty() && code == row_of(dtype).numpy_code) return;
    }
    const std::string_view kind = code.starts_with('O')   ? "pickled objects"
                                  : code.starts_with('c') ? "complex"
                                  : code.starts_with('V') ? "untyped bytes, as bfloat16 is saved"
                                  : code.find_first_of("SU") == 0 ? "text"
                                                                  : "unknown here";
    reject(formatted("the dtype '{}' is {}; only real numbers and bool can be read", text, kind));
  }

  std::string_view rest_;
  uint64_t end_;
  StoredTensor stored_{};
};

}  // namespace

Labels scan_npy(ByteReader& in, const ArrayVisitor& visit) {
  if (in.read_text(kNpyMagic.size(), "the magic") != kNpyMagic) {
    in.reject("the magic", "is not that of a .npy file");
  }
  const auto version = in.read<uint16_t>("the version");
  if (version < 1 || version > 3) {
    in.reject("the version",
              formatted("is {}.{}, not 1.0, 2.0 or 3.0", version % 256, version / 256));
  }
  constexpr std::string_view kLength = "the header's length";
  const uint32_t length = version == 1 ? in.read<uint16_t>(kLength) : in.read<uint32_t>(kLength);
  if (length > kMaxNpyHeaderBytes) {
    in.reject(kLength, formatted("is {}; the limit is {}", with_commas(length),
                                 with_commas(kMaxNpyHeaderBytes)));
  }
  const std::string header = in.read_text(length, "the header");
  StoredTensor values = NpyHeaderParser(header, in.offset()).parse();
  values.claim(in);
  visit(StoredArray::dense(values), in);
  return {};
}

Bytes npy_header(const Tensor& tensor, const NpyOptions& options) {
  const std::string_view code = row_of(tensor.dtype()).numpy_code;
  if (code.empty()) fail("NumPy's formats have no {}", name_of(tensor.dtype()));
  if (options.version < 1 || options.version > 3) {
    fail("the .npy version is {}, not 1, 2 or 3", options.version);
  }
  const Dims& dims = tensor.dims();
  const char order = size_of(tensor.dtype()) == 1 ? '|' : options.big_endian ? '>' : '<';
  std::string text = formatted("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", order,
                               code, options.fortran_order ? "True" : "False", joined(dims),
                               dims.size() == 1 ? "," : "");
  if (!dims.empty()) {
    const int64_t outermost = options.fortran_order ? dims.back() : dims.front();
    text.append(kGrowthDigits - std::to_string(outermost).size(), ' ');
  }
  const size_t before = kNpyMagic.size() + (options.version == 1 ? 4 : 6);
  text.append(kNpyAlignment - (before + text.size() + 1) % kNpyAlignment, ' ') += '\n';

  ByteWriter header;
  header.write_raw(bytes_of(kNpyMagic));
  header.write<uint16_t>(options.version);
  if (options.version == 1) {
    header.write<uint16_t>(text.size());
  } else {
    header.write<uint32_t>(text.size());
  }
  header.write_raw(bytes_of(text));
  return header.take();
}

std::shared_ptr<Storage> npy_elements(const Tensor& tensor, const NpyOptions& options) {
  const auto in_file_order = [&](const Dims& axes) {
    return options.fortran_order ? Dims(axes.rbegin(), axes.rend()) : axes;
  };
  const Tensor view(tensor.dtype(), in_file_order(tensor.dims()), in_file_order(tensor.strides()),
                    tensor.offset(), tensor.storage());
  if (!options.big_endian) return view.plain().storage();
  std::shared_ptr<Storage> swapped = view.copy().storage();
  swap_byte_order(swapped->bytes(), tensor.dtype());
  return swapped;
}

void write_npy(ByteSink& out, const Tensor& tensor, const NpyOptions& options) {
  out.put(npy_header(tensor, options), "the header");
  out.put(npy_elements(tensor, options)->bytes(), "the data");
}

}  // namespace tensorvet
