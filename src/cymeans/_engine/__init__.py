"""Decides what the kernels do: seeding, iteration, empty clusters and restarts."""
