"""Finding known solids in one image (Lowe 6 and 7)."""
