"""Sightings, identities and cameras: what one transaction can do with each."""
