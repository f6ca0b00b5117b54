"""Servers to compare against."""
