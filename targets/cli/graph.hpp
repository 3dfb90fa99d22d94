#pragma once

#include "search/campaign/campaign.hpp"
#include "targets/cli/run.hpp"

namespace tensorvet::cli {

// `check --graph`
ExitStatus check_graph(const CheckOptions& options, const CampaignOptions& campaign, Run& run);

}  // namespace tensorvet::cli
