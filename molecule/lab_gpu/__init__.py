"""Servers on one NVIDIA GPU, under the collection's own services."""
