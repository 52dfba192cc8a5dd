"""Reports that are one file: HTML without scripts, and Markdown."""
