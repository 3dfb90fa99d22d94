#include "fuzzing/protocol.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "case/case_file.hpp"
#include "ir/binary_codec.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// A row for each operator and a last for the target; a column for each dtype and a last for all.
constexpr size_t kTallyColumns = kDTypeCount + 1;

size_t tally_bytes() { return (all_operators().size() + 1) * kTallyColumns * sizeof(Tally); }

}  // namespace

void write_finding(const Path& path, const Finding& finding) {
  write_file(path, text_of(encoded(finding)));
}

Finding load_finding(const Path& path) {
  return Decoder(bytes_of(read_file(path, 4 * kMaxCaseFileBytes))).read<Finding>();
}

// Written in full, since a page that a full disk cannot supply would kill the target.
void SharedTally::create(const Path& path) { write_file(path, std::string(tally_bytes(), '\0')); }

SharedTally::SharedTally(const Path& path) {
  if (FileReader(path).size() != tally_bytes())
    fail("the target and the command are of different releases");
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  void* address = mmap(nullptr, tally_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) fail("cannot map {}: {}", path.string(), system_error_text());
  cells_.reset(static_cast<Tally*>(address),
               [size = tally_bytes()](Tally* cells) { munmap(cells, size); });
}

void SharedTally::count(const Case& the_case, const Verdict& verdict) {
  Tally tally;
  tally.count(verdict, false);
  add(the_case, tally);
}

void SharedTally::skip(const Case& the_case) { add(the_case, {.skipped = 1}); }

void SharedTally::add(const Case& the_case, const Tally& tally) {
  const auto& operators = all_operators();
  const Operator* op = the_case.steps.size() == 1 ? find_operator(the_case.steps[0].op) : nullptr;
  const size_t position = op == nullptr ? operators.size() : op - operators.data();
  Tally* row = cells_.get() + position * kTallyColumns;
  row[kTallyColumns - 1] += tally;
  if (the_case.steps.empty()) return;
  for (const DType dtype : dtypes_of(the_case).members()) row[static_cast<size_t>(dtype)] += tally;
}

void SharedTally::add_to(Results& results, const std::string& target) const {
  const auto& operators = all_operators();
  for (size_t i = 0; i <= operators.size(); ++i) {
    const Tally* row = cells_.get() + i * kTallyColumns;
    SubjectTally tally{row[kTallyColumns - 1]};
    if (tally.all.total() == 0) continue;
    for (const DType dtype : kAllDTypes.members()) {
      if (const Tally& cell = row[static_cast<size_t>(dtype)]; cell.total() > 0)
        tally.by_dtype[dtype] = cell;
    }
    results.total += tally.all;
    const std::string subject = i < operators.size() ? std::string(operators[i].name) : target;
    results.by_subject[subject] += tally;
    const Tally& all = tally.all;
    results.evidence[{subject}] += {.tried = all.total(),
                                    .telling = all.passed - all.vacuous,
                                    .unjudged = all.undetermined,
                                    .declined = all.unsupported,
                                    .failed = all.failed,
                                    .skipped = all.skipped};
  }
}

}  // namespace tensorvet
