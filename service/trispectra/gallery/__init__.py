"""Everything that is held on people: the database, which is the truth, and the index."""
