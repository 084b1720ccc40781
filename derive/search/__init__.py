"""Searches for the points that the kernel certifies. Finding none proves nothing."""
