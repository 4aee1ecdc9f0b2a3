"""What training and serving must agree on: modalities, crops and the bundle format."""
