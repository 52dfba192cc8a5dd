"""Flow copies and run.json, laid out as ronsel writes them."""

import json
import re
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECRET_KEY = re.compile("password|token|secret|authorization|x-api-key", re.IGNORECASE)


def moment_of(epoch_ms):
    return _EPOCH + timedelta(milliseconds=epoch_ms)


def iso(epoch_ms):
    return moment_of(epoch_ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def block(kind, value):
    return f"```{kind}\n{as_yaml(value)}```"


def flow_copy(frontmatter, parts):
    return f"---\n{as_yaml(frontmatter)}---\n\n" + "\n\n".join(filter(None, parts)) + "\n"


def half_masked(value):
    """ronsel's own masking, which keeps the last four characters and looks only at keys."""
    if not isinstance(value, dict):
        return value
    return {key: f"****{item[-4:]}" if _SECRET_KEY.search(key) else half_masked(item) for key, item in value.items()}


def as_yaml(value, indent=""):
    inner = indent + "  "
    if isinstance(value, list):
        return "".join(f"{indent}- {_nested(item, inner).lstrip()}" for item in value)
    return "".join(f"{indent}{key}:{_nested(item, inner)}" for key, item in value.items())


def _nested(value, indent):
    if isinstance(value, dict | list) and value:
        return "\n" + as_yaml(value, indent)
    if isinstance(value, str) and "\n" in value:
        header = " |\n" if value.endswith("\n") else " |-\n"
        return header + "".join(f"{indent}{line}\n" for line in value.splitlines())
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w/].*", value) and not re.search(r": | #|^[\d.]+$", value)
    return f" {value if is_plain else json.dumps(value)}\n"
