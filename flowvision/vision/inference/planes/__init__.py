"""Vanishing points, and the orientation of planes, from one perspective image."""
