"""HTTP: routes, forms, keys and problem documents."""
