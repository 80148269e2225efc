"""Nodes, graphs, tiling, the cache and running on Dask. Nothing here knows about vision."""
