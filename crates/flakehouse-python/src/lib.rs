//! The native part of the `flakehouse` package for Python.
