"""Graph drawings, overlays and the report."""
