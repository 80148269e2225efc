"""Relations between segments that are unlikely to be accidents."""
