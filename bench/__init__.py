"""The demo and the benchmarks. They use the standard library only."""
