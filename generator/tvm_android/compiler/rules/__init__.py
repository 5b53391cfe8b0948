"""One function for each kind of node. Each chooses a C++ rule and describes the kernel to it."""
