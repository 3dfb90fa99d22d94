"""The adapters that `tensorvet check NAME` knows by name."""
