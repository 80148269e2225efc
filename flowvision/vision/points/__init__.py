"""Finding bare point patterns by geometric hashing (Deguchi 8)."""
