"""The JSON Schema of the native format. `python -m tests.readers.schema` writes it into the docs."""

import json
from pathlib import Path
from typing import Literal

import msgspec

from testledger.model import Run, RunInfo, Totals, Verdict
from testledger.readers.native import FORMAT, VERSION

PUBLISHED = Path(__file__).parents[2] / "docs" / "run.schema.json"


def generated():
    facts = [*msgspec.structs.fields(RunInfo), *msgspec.structs.fields(Run)]
    fields = [
        ("format", Literal[FORMAT]),
        ("version", Literal[VERSION]),
        ("verdict", Verdict | None, None),
        ("totals", Totals | None, None),
        *(
            (fact.name, fact.type, msgspec.field(default=fact.default, default_factory=fact.default_factory))
            for fact in facts
            if fact.name not in ("info", "added")
        ),
    ]
    schema = msgspec.json.schema(msgspec.defstruct("Run", fields))
    schema["$defs"]["Run"]["properties"]["id_from"].pop("default")  # It depends on whether there is an id.
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": FORMAT, **schema}


if __name__ == "__main__":
    PUBLISHED.write_text(json.dumps(generated(), indent=2) + "\n", encoding="utf-8")
