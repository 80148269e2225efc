"""Images in; tables and rasters out."""
