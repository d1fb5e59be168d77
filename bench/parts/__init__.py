"""The parts of the benchmark. Each function prints its rows, and can run alone."""
