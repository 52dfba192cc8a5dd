"""What a file's name tells. Content decides the format; names only say what is worth opening or must not be empty."""

import re

_NEVER_RESULTS = frozenset(
    """
    py pyc pyi ipynb js mjs cjs jsx ts tsx vue svelte map java class jar war kt kts scala groovy gradle cs fs vb csproj
    sln dll pdb exe go rs rb php swift c h cc cpp hpp m o a so dylib sh bat ps1 sql feature robot resource snap lock
    md markdown rst adoc html htm css scss eml xsd xsl xslt toml yaml yml ini cfg properties csv parquet db sqlite
    png jpg jpeg gif webp svg ico bmp mp4 webm mov pdf woff woff2 ttf docx xlsx pptx gz tgz tar bz2 xz 7z whl har
    """.split()  # noqa: SIM905
)
RESULT_SUFFIXES = (".xml", ".json", ".jsonl", ".ndjson", ".trx", ".tap")
_RUNNERS = "apidog|ctrf|cucumber|jest|mocha|mochawesome|newman|nunit|playwright|pytest|rspec|tests?|vitest|xunit"
_SHARD = r"(?:[-_.]?(?:shard[-_]?)?\d++)*"
_PROMISING = (
    r"TESTS?-.*\.xml|(?i:(.*junit|test(ng)?[-_]?result).*\.xml|.*\.(trx|tap)"
    rf"|(({_RUNNERS})[-_.]?|\.)?(results?|report){_SHARD}\.(xml|json)|(output|nunit|xunit){_SHARD}\.xml"
    rf"|(cucumber|mochawesome){_SHARD}\.json)"
)


def may_hold_results(name: str) -> bool:
    """Source code and documents quote result formats without being results."""
    return name.rpartition(".")[2].lower() not in _NEVER_RESULTS or "." not in name


def promises_results(name: str) -> bool:
    return bool(re.fullmatch(_PROMISING, name))


def belongs_to_allure(name: str) -> bool:
    return bool(re.search(r"-(result|container)\.json$|attachment|^(environment|categories|executor)\.\w+$", name))


def belongs_to_ronsel(name: str) -> bool:
    return name in ("run.json", "report.html") or name.endswith((".md", ".markdown"))


def suggests_results(name: str) -> bool:
    return bool(re.search("(?i)result|report|junit|artifact|shard|testlogs", name))


def printable(name: str) -> str:
    """Escapes the bytes of a name or label that are not valid UTF-8, so that it can be stored and stays distinct."""
    return name.encode(errors="backslashreplace").decode()
