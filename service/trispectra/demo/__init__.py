"""`trispectra demo`."""
