"""From image structure to 3D."""
