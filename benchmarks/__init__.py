"""Each figure beside its peer and its target. See docs/benchmarks.md."""
