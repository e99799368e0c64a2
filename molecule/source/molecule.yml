---
# The source profiles, compiled for a GB10 with the real nvcc and CMake. WHOLE=1 compiles every kernel.
