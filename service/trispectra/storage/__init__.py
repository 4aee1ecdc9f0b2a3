"""The database and the data folder, which are the truth. All else is a cache of them."""
