"""Optimizers and loaders, each held to its own uninterrupted run."""
