#include "fuzzing/protocol.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "case/case_file.hpp"
#include "ir/binary_codec.hpp"

namespace tensorvet {
namespace {

// The first also takes any subject that finds no row.
constexpr size_t kTallyRows = 512;

template <class T>
T load_encoded(const Path& path) {
  return Decoder(bytes_of(read_file(path, 4 * kMaxCaseFileBytes))).read<T>();
}

}  // namespace

void write_fuzzed_file(const Path& path, const FuzzedFile& file) {
  write_file(path, text_of(encoded(file)));
}

FuzzedFile load_fuzzed_file(const Path& path) { return load_encoded<FuzzedFile>(path); }

LineCoverage load_lines(const Path& path) {
  return exists(path) ? load_encoded<LineCoverage>(path) : LineCoverage();
}

void write_lines(const Path& path, const LineCoverage& lines) {
  write_file(path, text_of(encoded(lines)));
}

void write_finding(const Path& path, const Finding& finding) {
  write_file(path, text_of(encoded(finding)));
}

Finding load_finding(const Path& path) { return load_encoded<Finding>(path); }

struct SharedTally::Row {
  std::array<char, 128> subject;  // Empty in the first, and in those that are free.
  bool is_declared;
  Tally all;
  std::array<Tally, kDTypeCount> by_dtype;
};

// Written in full, since a page that a full disk cannot supply would kill the target.
void SharedTally::create(const Path& path) {
  write_file(path, std::string(kTallyRows * sizeof(Row), '\0'));
}

SharedTally::SharedTally(const Path& path) {
  constexpr size_t kBytes = kTallyRows * sizeof(Row);
  if (FileReader(path).size() != kBytes)
    fail("the target and the command are of different releases");
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  void* address = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) fail("cannot map {}: {}", path.string(), system_error_text());
  rows_.reset(static_cast<Row*>(address), [](Row* rows) { munmap(rows, kBytes); });
}

SharedTally::Row& SharedTally::row_of(std::string_view subject) {
  Row* row = rows_.get();
  subject = subject.substr(0, row->subject.size() - 1);
  if (subject.empty()) return *row;
  while (++row < rows_.get() + kTallyRows) {
    if (row->subject[0] == '\0') std::ranges::copy(subject, row->subject.begin());
    if (row->subject[0] == subject[0] && row->subject.data() == subject) return *row;
  }
  return *rows_;
}

void SharedTally::declare(const std::string& subject) { row_of(subject).is_declared = true; }

void SharedTally::count(const Case& the_case, const Verdict& verdict) {
  Tally tally;
  tally.count(verdict, false);
  add(the_case, tally);
}

void SharedTally::skip(const Case& the_case) { add(the_case, {.skipped = 1}); }

void SharedTally::add(const Case& the_case, const Tally& tally) {
  const std::string subject = subject_of(the_case);
  Row& row = row_of(subject == the_case.property ? "" : subject);
  row.all += tally;
  for (const DType dtype : dtypes_of(the_case).members())
    row.by_dtype[static_cast<size_t>(dtype)] += tally;
}

void SharedTally::add_to(Results& results, const std::string& target) const {
  for (const Row& row : std::span(rows_.get(), kTallyRows)) {
    const Tally& all = row.all;
    if (all.total() == 0 && !row.is_declared) continue;
    SubjectTally tally{all};
    for (const DType dtype : kAllDTypes.members()) {
      if (const Tally& cell = row.by_dtype[static_cast<size_t>(dtype)]; cell.total() > 0)
        tally.by_dtype[dtype] = cell;
    }
    results.total += all;
    const std::string subject = row.subject[0] == '\0' ? target : row.subject.data();
    results.by_subject[subject] += tally;
    results.evidence[{subject}] += {.tried = all.total(),
                                    .telling = all.passed - all.vacuous,
                                    .unjudged = all.undetermined,
                                    .declined = all.unsupported,
                                    .failed = all.failed,
                                    .skipped = all.skipped,
                                    .is_declared = row.is_declared};
  }
}

}  // namespace tensorvet
