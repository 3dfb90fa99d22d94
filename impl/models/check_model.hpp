#pragma once

#include "models/model.hpp"
#include "search/campaign/campaign.hpp"

namespace tensorvet {

struct ModelOptions {
  CampaignOptions campaign;         // Its `cases` counts sets of inputs.
  std::string file;                 // For the report.
  std::optional<Path> inputs;       // Instead of drawn ones.
  Strings extents;                  // Of drawn ones, as in "batch=4".
  const Graph* original = nullptr;  // To compare it with.
  std::string original_file;
  std::optional<double> max_error;  // Of each output, against the original's.
  uint64_t variant = 0;             // Of the case file that is the model, if one is.
  BackendFactory make_stand_in;     // For foreign nodes that the backend does not run.
};

// Runs each node alone, on the backend's own results, and then all of them as one program. Throws
// if it cannot begin; after that, an interrupt or an error ends it with the results so far.
Results check_model(Properties properties, const Graph& model, const BackendFactory& make_backend,
                    const ModelOptions& options, const CampaignListener& listener = {});

}  // namespace tensorvet
