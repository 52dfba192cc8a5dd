"""How much input is accepted. More is refused at once, except that an over-long text is shortened."""

MAX_FILE_BYTES = 1024**3
MAX_UNPACKED_ZIP_BYTES = 4 * 1024**3
MAX_ZIP_ENTRIES = 200_000
MAX_NESTING = 100
MAX_YAML_ALIASES = 100
MAX_TESTS_PER_RUN = 2_000_000
MAX_TEXT_CHARACTERS = 1_000_000
MAX_ATTACHMENT_BYTES = 100 * 1024**2
