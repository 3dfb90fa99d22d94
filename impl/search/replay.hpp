#pragma once

#include <functional>
#include <vector>

#include "case/case_file.hpp"
#include "search/plan.hpp"
#include "search/results.hpp"
#include "triage/known.hpp"

namespace tensorvet {

// The files themselves, and for a folder every .json file under it but reports, sorted.
// Throws if a folder has none.
std::vector<Path> find_case_files(const std::vector<Path>& paths);

// Whether a failure that is not known is run again in a new worker.
enum class Confirm : uint8_t { if_new, never };

// Checks one stored case and adds what it shows to `results`. A case that is marked as not always
// repeating gets several runs. Throws if it is not a valid case of its property.
void replay_case(Properties properties, const Path& path, const CaseFile& file, Backend& backend,
                 const BackendChoice& choice, Results& results, const KnownFindings& known = {},
                 Confirm confirm = Confirm::if_new);

// Whether what a replay of the file found is the finding that was accepted under this id.
bool fails_as_recorded(const Finding& finding, const std::string& id, const CaseFile& file);

// Runs those of the stored cases that the selection covers, to learn which still fail.
void recheck(KnownFindings& known, Properties properties, Backend& backend,
             const BackendChoice& choice, const Selection& selection = {});

}  // namespace tensorvet
