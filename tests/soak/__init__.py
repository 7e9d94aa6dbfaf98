"""Holds thousands of streams through one gateway while things go wrong around it, and judges what became of each."""
