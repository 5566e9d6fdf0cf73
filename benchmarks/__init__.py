"""Timings of widemargin beside its peers; docs/benchmarks.md gives the method."""
