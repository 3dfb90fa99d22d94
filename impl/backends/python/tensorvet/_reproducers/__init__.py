"""Programs that show a finding without tensorvet."""
