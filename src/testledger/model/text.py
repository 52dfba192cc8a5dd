"""Making text from results harmless where it is shown without markup."""

import re

ESCAPE_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
_UNPRINTABLE = f"{ESCAPE_SEQUENCE}|{_CONTROL}"
# GitHub, Azure and TeamCity look for ## anywhere; GitHub's ::, Buildkite's groups and GitLab's sections start a line.
_CI_COMMAND = re.compile(
    r"(?m)#(?=#(?:vso|teamcity)?\[)|^[^\S\n]*(?::(?=:)|[-+~^](?=[-+~^]{2} ))|section(?=_(?:start|end):)"
)
_INVISIBLE_BREAK = "\u2060"


def plain(text: str) -> str:
    """Without colour codes or control characters."""
    is_plain = text.replace("\n", " ").replace("\t", " ").isprintable()  # Ten times as quick as the pattern.
    return text if is_plain else re.sub(_UNPRINTABLE, "", text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def for_log(text: str) -> str:
    """Safe to print where a terminal or a CI host would obey what it reads."""
    return _CI_COMMAND.sub(rf"\g<0>{_INVISIBLE_BREAK}", plain(text))
