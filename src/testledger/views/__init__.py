"""What each page shows. Python decides here; templates only place it."""
