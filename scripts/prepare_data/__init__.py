"""Lays out the public data sets that the shipped models are trained, tuned and scored on."""
