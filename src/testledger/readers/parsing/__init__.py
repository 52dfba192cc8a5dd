"""What readers share: the syntaxes of result files, the values in them, and building tests and runs."""
