"""Fairlead against its peers. README.md has the method."""
