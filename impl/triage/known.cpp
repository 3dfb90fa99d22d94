#include "triage/known.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "triage/deduplicate.hpp"
#include "triage/groups.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxKnownFileBytes = uint64_t{16} << 20;
constexpr size_t kOfferedReasonBytes = 100;

// A space that cannot break is what a line pasted from a web page has.
std::string with_plain_spaces(std::string_view line) {
  std::string text = joined(split(line, "\xC2\xA0"), " ");
  std::ranges::replace(text, '\t', ' ');
  return text;
}

std::string_view without_margins(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// As people save them.
Strings lines_of(std::string text) {
  if (text.find('\0') != std::string::npos)
    fail("it is not UTF-8; it may have been saved as UTF-16");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  text = joined(split(text, "\r\n"), "\n");
  std::ranges::replace(text, '\r', '\n');
  Strings lines;
  for (const std::string_view raw : split(text, "\n"))
    lines.emplace_back(without_margins(with_plain_spaces(raw)));
  return lines;
}

std::vector<KnownFindings::Entry> parse_known(const std::string& text) {
  std::vector<KnownFindings::Entry> entries;
  size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view id = line.substr(0, line.find(' '));
    const std::string_view reason = without_margins(line.substr(id.size()));
    if (id == "format") {
      if (parse_integer<int>(reason) == kKnownFormat) continue;
      fail("line {}: the format is '{}', and this tensorvet reads {}", number, printable(reason),
           kKnownFormat);
    }
    if (id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-*") != std::string::npos ||
        (std::ranges::count(id, '-') != 2 && id.find('*') == std::string::npos)) {
      fail("line {}: '{}' is not an id such as matmul-error-3f2a9c01", number, printable(id));
    }
    if (reason.empty()) fail("line {}: {} has no reason after it", number, id);
    entries.push_back({std::string(id), std::string(reason)});
  }
  return entries;
}

// A 16-bit accumulator is slightly wrong on a short sum, and grossly on a long one.
bool accounts_for_it(Finding stored, const Finding& finding) {
  if (stored.failure.fits_a_narrow_accumulator && finding.failure.fits_a_narrow_accumulator)
    stored.cause.kind = Kind::value;
  return accounts_for(stored, finding);
}

}  // namespace

std::string write_fingerprints(std::vector<uint64_t> fingerprints) {
  std::ranges::sort(fingerprints);
  fingerprints.erase(std::unique(fingerprints.begin(), fingerprints.end()), fingerprints.end());
  return formatted("format {}\n{}", kPassingFormat, joined(fingerprints, "", [](uint64_t each) {
                     return formatted("{:016x}\n", each);
                   }));
}

std::vector<uint64_t> parse_fingerprints(const std::string& text) {
  const Strings lines = lines_of(text);
  if (lines.empty() || lines.front() != formatted("format {}", kPassingFormat))
    fail("line 1: this tensorvet reads 'format {}'", kPassingFormat);
  std::vector<uint64_t> fingerprints;
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    if (line.empty()) continue;
    if (line.size() != 16 ||
        std::from_chars(line.data(), line.data() + 16, fingerprints.emplace_back(), 16).ptr !=
            line.data() + 16)
      fail("line {}: '{}' is not 16 hexadecimal digits", i + 1, printable(line));
  }
  std::ranges::sort(fingerprints);
  return fingerprints;
}

KnownFindings::KnownFindings(const Path& file, const Path& out)
    : folders_{Path(file).replace_extension(), out / "findings"} {
  if (file.empty()) return;
  const auto load = [](const Path& path, auto parse) {
    const std::string text = read_file(path, kMaxKnownFileBytes);
    return at_place(path.string(), [&] { return parse(text); });
  };
  entries_ = load(file, parse_known);
  for (Entry& entry : entries_) {
    // Not from `out`, where each run writes it anew.
    const Path path = folder() / entry.id / kPassingFile;
    if (std::error_code absent; std::filesystem::is_regular_file(path, absent))
      entry.passed = load(path, parse_fingerprints);
  }
}

std::optional<Path> KnownFindings::case_of(const std::string& id) const {
  for (const Path& folder : folders_) {
    for (const Path& path : {folder / (id + ".json"), folder / id / "case.json"}) {
      if (std::error_code absent; std::filesystem::is_regular_file(path, absent)) return path;
    }
  }
  return std::nullopt;
}

const KnownFindings::Entry* KnownFindings::entry_for(const Finding& finding) const {
  const std::string id = finding.id();
  auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return !entry.is_for_gaps() &&
           (fnmatch(entry.id.c_str(), id.c_str(), 0) == 0 || entry.id == cause_id(finding));
  });
  if (found == entries_.end()) {
    found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.stored && accounts_for_it(*entry.stored, finding);
    });
  }
  return found == entries_.end() ? nullptr : &*found;
}

void KnownFindings::mark(Finding& finding) const {
  const Entry* entry = entry_for(finding);
  if (entry == nullptr) return;
  const auto size_of_case = [](const Relapse& it) {
    return std::pair(write_case_file({*it.the_case}).size(), it.fingerprint);
  };
  for (const Relapse& each : finding.relapses) {
    if (std::ranges::binary_search(entry->passed, each.fingerprint) &&
        (!finding.relapse || size_of_case(each) < size_of_case(*finding.relapse)))
      finding.relapse = each;
  }
  if (!finding.relapse) finding.accepted = entry->reason;
}

bool KnownFindings::saw_pass(uint64_t fingerprint) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return std::ranges::binary_search(entry.passed, fingerprint);
  });
}

std::map<std::string, std::string> KnownFindings::gaps() const {
  std::map<std::string, std::string> patterns;
  for (const Entry& entry : entries_) {
    if (entry.is_for_gaps()) patterns.emplace(entry.id, entry.reason);
  }
  return patterns;
}

std::vector<Finding> KnownFindings::marked(std::vector<Finding> findings) const {
  for (Finding& finding : findings) mark(finding);
  return findings;
}

std::string known_line(const std::string& id, const std::string& summary) {
  return formatted("{}  {}", id, printable(summary.substr(0, kOfferedReasonBytes)));
}

}  // namespace tensorvet
