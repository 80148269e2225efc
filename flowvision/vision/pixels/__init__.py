"""Histograms, thresholds, pyramids and regions."""
