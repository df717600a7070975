"""Measurements of a real `up`, on loopback. Run each as `python -m benchmarks.NAME`."""
