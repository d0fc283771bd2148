"""The Zarr store of a cube: what it lacks, and how it is grown, written, checked and read."""
