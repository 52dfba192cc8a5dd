"""Model-labelled texts for scoring the masker. Every secret is invented and drawn at run time.

In a template, `⟦shape⟧` is a secret (`⟦shape 2⟧` is another of that shape), `⟨shape⟩` is a harmless random value,
and `¦` is dropped, so that no scanner takes this file for a leak. Text between `«` and `»` must survive.
"""

import base64
import random
import re
import string
import uuid
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "texts"
SETS = sorted(path.stem for path in FOLDER.glob("*.txt"))
LETTERS_AND_DIGITS = string.ascii_letters + string.digits


class Case(NamedTuple):
    text: str
    secrets: list[str]
    kept: list[str]

    def faults(self, masked):
        plain = re.sub(r"\x1b\[[0-9;]*m", "", masked)
        return [f"leaks {s}" for s in self.secrets if s in plain] + [f"loses {k}" for k in self.kept if k not in plain]


def draw(shape, rng):
    def mixed(length, extra=""):
        return (
            rng.choice("BFKW")
            + "".join(rng.choices(LETTERS_AND_DIGITS + extra, k=length - 3))
            + rng.choice("2579")
            + "x"
        )

    def word():
        return "".join(rng.choice("bdfklmnprstvz") + rng.choice("aeiou") for _ in range(5))

    kind, length = re.fullmatch(r"([a-z]+)(\d*)", shape).groups()
    return {
        "word": word,
        "pw": lambda: f"{word().title()}{rng.randrange(10, 9999)}",
        "signs": lambda: f"{mixed(4)}{rng.choice('!$*@^')}{mixed(4)}{rng.choice('#!%+')}{mixed(4)}",
        "id": lambda: mixed(int(length)),
        "url": lambda: mixed(int(length), "-_"),
        "base": lambda: mixed(int(length), "+/"),
        "hex": lambda: "".join(rng.choices("0123456789abcdef", k=int(length))),
        "upper": lambda: "".join(rng.choices(string.ascii_uppercase + "234567", k=int(length))),
        "digits": lambda: "".join(rng.choices("123456789", k=int(length))),
        "uuid": lambda: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "basic": lambda: base64.b64encode(f"svc:{mixed(14)}".encode()).decode(),
    }[kind]()


def case(template, seed):
    rng = random.Random(f"{seed}{template}")
    text = template.replace("¦", "").replace("↵", "\n").replace("␍", "\r").replace("⇥", "\t").replace("␛", "\x1b")
    secrets = []
    for slot in dict.fromkeys(re.findall(r"[⟦⟨][^⟧⟩]+[⟧⟩]", text)):
        value = draw(slot[1:-1].split()[0], rng)
        text = text.replace(slot, value)
        secrets += [value] if slot.startswith("⟦") else []
    plain = re.sub("[«»]", "", text)
    return Case(plain, secrets, re.findall("«(.*?)»", text, re.DOTALL) if secrets else [plain])


def cases(name, seed):
    """One case a line; `↵`, `␍`, `⇥` and `␛` stand for control characters."""
    lines = (FOLDER / f"{name}.txt").read_text("utf-8").splitlines()
    return [case(line, seed) for line in lines if line and not line.startswith("## ")]
