"""Sending results to other services."""
