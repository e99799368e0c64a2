"""A Spark's aarch64 system on an x86-64 machine, under QEMU."""
