"""From the bytes of crops to a descriptor, on the CPU or on CUDA."""
