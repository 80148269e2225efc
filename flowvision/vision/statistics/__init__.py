"""Statistical pattern recognition: features, classifiers and clusters (Deguchi 2)."""
