"""The rules that find secrets in text. Each is a fast trigger pattern and a function that reads on from it."""
