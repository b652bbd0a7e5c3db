"""Experiments and benchmarks, on the public interface only. Run as `python -m recipes.NAME`."""
