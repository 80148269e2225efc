"""Lowe's inferences from groups and shadows to relations, depth order and heights."""
