"""Semantic networks, and matching them (Deguchi 9)."""
