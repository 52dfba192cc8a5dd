"""A run as a file for other tools: native JSON, CTRF or JUnit XML."""
