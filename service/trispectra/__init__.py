"""Trispectra finds a person across day, night and thermal cameras."""
