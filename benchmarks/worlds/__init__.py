"""The worlds and logs that several benchmarks share. Those of tests/support serve here too."""
