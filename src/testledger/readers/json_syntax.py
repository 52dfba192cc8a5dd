"""Where intake still finds the JSON parser."""

from testledger.readers.parsing.json import parse_json

__all__ = ["parse_json"]
