#pragma once

#include "base/files.hpp"
#include "search/results.hpp"

// Where in a user's source a finding lies.

namespace tensorvet {

// The lines that its summary names, as in "softmax.cu:41", in that order.
std::vector<SourceLine> cited_lines(const Finding& finding, const Results& results);

// The first line of the function or the binding that it is a finding of. Null if that is no user's.
const SourceLine* definition_for(const Finding& finding, const Results& results);

// From the top of the git checkout that the current folder lies in, or else from that folder.
// A file that is elsewhere has its absolute path.
Path path_in_project(const Path& file);

}  // namespace tensorvet
