"""Each job beside its peer, in one run. See docs/results.md."""
