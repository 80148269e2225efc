"""Models as templates: from pictures, DXF and SVG drawings, and model-set files."""
