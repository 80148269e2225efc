"""Checking proposed poses against the pixels, and choosing among them."""
