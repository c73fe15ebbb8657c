"""Bundled data files. docs/data.md gives their sources and licences."""
