"""What every table of settings shares."""

from msgspec import Struct


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass
