"""The commands that work on a whole gallery: calibrating, re-embedding, exporting and copying."""
