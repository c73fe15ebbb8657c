"""Bundled data files. README.md in this folder gives their sources and licences."""
