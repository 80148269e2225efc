"""The nodes and their kernels, in the order that data flows through them."""
