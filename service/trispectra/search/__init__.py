"""Ranking identities, judging the best, and adapting both to a site."""
