"""Taking results from a run: into memory as xarray objects, or into a folder of files."""
