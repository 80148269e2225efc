"""The viewpoint from which a model's points and lines fall on their matches in an image (Lowe 7)."""
