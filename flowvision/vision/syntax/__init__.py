"""Recognition by grammar (Deguchi 3)."""
