"""Turning a trained network into a bundle."""
