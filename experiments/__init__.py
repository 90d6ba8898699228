"""Benchmarks, and the tables and figures of the docs."""
