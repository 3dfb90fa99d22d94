#include "harness/known.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "harness/replay.hpp"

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

std::vector<KnownFindings::Entry> parse_known(std::string text) {
  if (text.find('\0') != std::string::npos)
    fail("it is not UTF-8; it may have been saved as UTF-16");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  text = joined(split(text, "\r\n"), "\n");
  std::ranges::replace(text, '\r', '\n');
  std::vector<KnownFindings::Entry> entries;
  size_t number = 0;
  for (const std::string_view raw : split(text, "\n")) {
    ++number;
    const std::string spaced = with_plain_spaces(raw);
    const std::string_view line = without_margins(spaced);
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

bool is_selected_case(const Case& the_case, const Selection& selection) {
  return is_selected(selection.properties, the_case.property) &&
         std::ranges::all_of(the_case.calls(),
                             [&](const Step& step) { return is_selected(selection.ops, step.op); });
}

}  // namespace

KnownFindings::KnownFindings(const Path& file, const Path& out)
    : folders_{Path(file).replace_extension(), out / "findings"} {
  if (file.empty()) return;
  std::string text = read_file(file, kMaxKnownFileBytes);
  entries_ = at_place(file.string(), [&] { return parse_known(std::move(text)); });
}

std::optional<Path> KnownFindings::case_of(const std::string& id) const {
  for (const Path& folder : folders_) {
    for (const Path& path : {folder / (id + ".json"), folder / id / "case.json"}) {
      if (std::error_code absent; std::filesystem::is_regular_file(path, absent)) return path;
    }
  }
  return std::nullopt;
}

void KnownFindings::recheck(Properties properties, Backend& backend, const BackendChoice& choice,
                            const Selection& selection) {
  for (Entry& entry : entries_) {
    const std::optional<Path> path = entry.stored ? std::nullopt : case_of(entry.id);
    if (!path) continue;
    const CaseFile file = load_case_file(*path);
    if (!is_selected_case(file.the_case, selection)) continue;
    Results results{.strict = true};
    at_place(path->string(),
             [&] { replay_case(properties, *path, file, backend, choice, results); });
    // A case that has come to fail in another way shows a new defect, which nobody has accepted.
    if (!results.findings.empty() && results.findings.front().id() == entry.id)
      entry.stored = std::move(results.findings.front());
    // Other settings may well take another path, and a failure that comes and goes may be away.
    entry.now_passes = results.total.passed > 0 && file.repeats &&
                       (!file.backend || file.backend->settings == choice.settings);
  }
}

const KnownFindings::Entry* KnownFindings::entry_for(const Finding& finding) const {
  const std::string id = finding.id();
  auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return fnmatch(entry.id.c_str(), id.c_str(), 0) == 0; });
  if (found == entries_.end()) {
    found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.stored && is_instance_of(finding, *entry.stored);
    });
  }
  return found == entries_.end() ? nullptr : &*found;
}

void KnownFindings::mark(Finding& finding) const {
  if (const Entry* entry = entry_for(finding)) finding.accepted = entry->reason;
}

std::vector<Finding> KnownFindings::marked(std::vector<Finding> findings) const {
  for (Finding& finding : findings) mark(finding);
  return findings;
}

std::string known_line(const Finding& finding) {
  return formatted("{}  {}", finding.id(),
                   printable(finding.failure.summary.substr(0, kOfferedReasonBytes)));
}

}  // namespace tensorvet
