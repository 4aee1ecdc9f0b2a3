"""The types, errors, limits and input checks that every other folder shares."""
