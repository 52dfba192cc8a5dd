"""What a name tells about a file or folder.

Content decides a file's format. Names say what is worth opening, and whether something that cannot be read is likely
to have held results.
"""

import re
from collections.abc import Iterable

RESULT_SUFFIXES = (".xml", ".json", ".jsonl", ".ndjson", ".trx", ".tap")

_NEVER_RESULTS = frozenset(
    """
    py pyc pyi ipynb js mjs cjs jsx ts tsx vue svelte map java class jar war kt kts scala groovy gradle cs fs vb csproj
    sln dll pdb exe go rs rb php swift c h cc cpp hpp m o a so dylib sh bat ps1 sql feature robot resource snap lock
    md markdown rst adoc html htm css scss eml xsd xsl xslt toml yaml yml ini cfg properties csv parquet db sqlite
    png jpg jpeg gif webp svg ico bmp mp4 webm mov pdf woff woff2 ttf docx xlsx pptx gz tgz tar bz2 xz 7z zst whl har
    """.split()  # noqa: SIM905
)
_RUNNERS = "apidog|ctrf|cucumber|jest|mocha|mochawesome|newman|nunit|playwright|pytest|rspec|tests?|vitest|xunit"
_SHARD = r"(?:[-_.]?(?:shard[-_]?)?\d++)*"
_USUAL_RESULT_NAME = (
    r"TESTS?-.*\.xml|(?i:(.*junit|test(ng)?[-_]?result).*\.xml|.*\.(trx|tap)"
    rf"|(({_RUNNERS})[-_.]?|\.)?(results?|report){_SHARD}\.(xml|json)|(output|nunit|xunit){_SHARD}\.xml"
    rf"|(cucumber|mochawesome){_SHARD}\.json)"
)
_OTHER_OUTPUT = (
    r"(?i)(?<![a-z])(?:coverage|cov|cobertura|jacoco\w*|clover|lcov|nyc|(?:es|py|kt|style|swift)?lint|checkstyle|pmd|spotbugs|sarif|sbom"
    r"|timings|durations|last-run|attachments|trace(?=[-\d]*\.(?:zip|json)$))(?![a-z])"
)
_PROJECT_FILES = frozenset(
    """
    .git pyproject.toml setup.py package.json pom.xml build.gradle build.gradle.kts build.sbt go.mod Cargo.toml Gemfile
    composer.json CMakeLists.txt Makefile MODULE.bazel WORKSPACE pubspec.yaml Package.swift mix.exs
    """.split()  # noqa: SIM905
)
_SOURCE_FOLDERS = frozenset({"src", "classes", "test-classes", "resources", "fixtures", "__fixtures__", "testdata"})


def may_hold_results(name: str) -> bool:
    """Source code and documents quote result formats without being results."""
    return name.rpartition(".")[2].lower() not in _NEVER_RESULTS or "." not in name


def has_result_suffix(name: str) -> bool:
    return name.lower().endswith(RESULT_SUFFIXES)


def is_usual_result_name(name: str) -> bool:
    return bool(re.fullmatch(_USUAL_RESULT_NAME, name))


def suggests_results(name: str) -> bool:
    return bool(re.search("(?i)result|report|junit|artifact|shard|testlogs", name))


def suggests_other_output(name: str) -> bool:
    """Coverage, lint findings and the like, which are often written beside results."""
    return bool(re.search(_OTHER_OUTPUT, name))


def suggests_attachments(path: str) -> bool:
    return suggests_results(path) or bool(re.search("(?i)attachment|screenshot", path))


def compressed_results(name: str) -> str | None:
    """For a name such as junit.xml.gz or results.tar.gz, the name that it would have unpacked."""
    found = re.fullmatch(r"(?is)(.+?)((?:\.tar)?\.(?:gz|bz2|xz|zst)|\.tar|\.tgz|\.7z)", name)
    return found[1] if found and (has_result_suffix(found[1]) or re.search("(?i)result|junit", found[1])) else None


def is_source_code(folder_name: str, entry_names: Iterable[str]) -> bool:
    """Whether the folder is a checkout or part of one, where most XML, JSON and zip files are not results."""
    return folder_name in _SOURCE_FOLDERS or any(
        name in _PROJECT_FILES or name.endswith((".sln", ".slnx", ".csproj")) for name in entry_names
    )


def printable(name: str) -> str:
    """Escapes the bytes of a name or label that are not valid UTF-8, so that it can be stored and stays distinct."""
    return name.encode(errors="backslashreplace").decode()
