"""Test results from any runner, kept in a secret-free archive and shown as a static site."""
