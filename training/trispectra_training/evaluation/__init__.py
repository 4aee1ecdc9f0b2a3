"""Scoring a bundle under each data set's own protocol. Nothing here needs torch."""
