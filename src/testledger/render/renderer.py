"""The templates, the user's overrides of them, and the filters that they may use."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from types import BuiltinMethodType, MethodType
from typing import Any, NamedTuple
lazy from traceback import walk_tb

import jinja2
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from jinja2.compiler import CodeGenerator, Frame
from jinja2.nodes import Template
from jinja2.runtime import Context, Macro
from markupsafe import Markup, escape

from testledger.errors import LedgerError
from testledger.model import text, wording
from testledger.render import markdown_text
from testledger.settings import Settings
from testledger.version import __version__
from testledger.views import ansi, evidence, labels, prose, values
from testledger.views.attachments import data_url, head_and_tail

_LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}
_CSS_PADDING = re.compile(r"/\*.*?\*/|\n\s*", re.DOTALL)
_ORDINARY = bytes(range(0x20, 0x7F)) + b"\t\n\r"
# Stops at markup, which an unfinished escape sequence would otherwise swallow.
_FROM_UNUSUAL = r'[^ -~\t\n\r][^<>"&\n\r]*'
PIECES_PER_CHUNK = 50


class Logo(NamedTuple):
    suffix: str
    content: bytes

    @property
    def data_url(self) -> str:
        return data_url(f"image/{_LOGO_TYPES[self.suffix]}", self.content)


def bundled_templates() -> Path:
    """The wheel carries a copy inside the package; an editable install uses the checkout's."""
    package = Path(__file__).parents[1]
    return package / "templates" if (package / "templates").is_dir() else package.parents[1] / "templates"


class Renderer:
    def __init__(self, settings: Settings) -> None:
        if settings.templates and not settings.templates.is_dir():
            raise LedgerError(f"The templates folder {settings.templates} does not exist. Correct `templates`.")
        self.settings = settings
        self.folders = [*([settings.templates] if settings.templates else []), bundled_templates()]
        self._loader = jinja2.ChoiceLoader(
            [
                jinja2.FileSystemLoader(self.folders, encoding="utf-8-sig"),
                # So that an override can extend the template that it replaces.
                jinja2.PrefixLoader({"builtin": jinja2.FileSystemLoader(bundled_templates())}),
            ]
        )
        self._environment = jinja2.Environment(
            loader=self._loader,
            autoescape=jinja2.select_autoescape(disabled_extensions=("md", "txt"), default=True),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            bytecode_cache=_compiled_templates(),
        )
        self._environment.code_generator_class = _QuickEscaping
        self._environment.context_class = _QuickCalls
        self._environment.filters.update(_filters(settings))
        tables = {name: value for name, value in vars(labels).items() if name.isupper()}
        self._environment.globals.update(tables, site_title=settings.title)

    def chunks(self, template: str, /, **context: Any) -> Iterator[bytes]:
        try:
            pieces = self._environment.get_template(template).generate(context)
            while batch := list(islice(pieces, PIECES_PER_CHUNK)):
                yield _printable(b"".join(map(str.encode, batch)))
        except Exception as error:
            raise self._explained(error, template, jinja2.TemplateError) from None

    def macro(self, template: str, name: str) -> Callable[..., Markup]:
        try:
            macro: Callable[..., Markup] = getattr(self._environment.get_template(template).module, name)
        except Exception as error:
            raise self._explained(error, template, jinja2.TemplateError, AttributeError) from None

        def call(*arguments: object) -> Markup:
            try:
                return macro(*arguments)
            except Exception as error:
                raise self._explained(error, template, jinja2.TemplateError, TypeError) from None

        return call

    def _explained(self, error: Exception, template: str, *mismatches: type[Exception]) -> Exception:
        """A fault in a bundled template is our own bug, and keeps its traceback.

        `mismatches` are what an override can cause in any template, as by leaving out a macro.
        """
        if not (folder := self.settings.templates) or isinstance(error, LedgerError | OSError):
            return error
        override = self._override_that_raised(error)
        if not (override or isinstance(error, mismatches)):
            return error
        place = f"{error.name}, line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else override
        said = error.message if isinstance(error, jinja2.TemplateError) else f"{type(error).__name__}: {error}."
        return LedgerError(f"A template in {folder} failed ({place or template}): {said} Correct or remove it.")

    def _override_that_raised(self, error: Exception) -> str:
        """The name of the innermost template in its traceback, if that is one of the user's."""
        for frame, _ in reversed(list(walk_tb(error.__traceback__))):
            file = Path(frame.f_code.co_filename)
            if file.is_relative_to(self.folders[-1]):
                break
            if file.suffix != ".py" and file.resolve().is_relative_to(folder := self.folders[0].resolve()):
                return file.resolve().relative_to(folder).as_posix()
        return ""

    def render(self, template: str, /, **context: Any) -> bytes:
        return b"".join(self.chunks(template, **context))

    def source(self, name: str) -> str:
        return self._loader.get_source(self._environment, name)[0]

    def names(self, kind: str, *, but: Collection[str]) -> list[str]:
        """Of the files such as `css/NAME.css`, bundled or the user's, in alphabetical order."""
        stems = {path.stem for folder in self.folders for path in folder.glob(f"{kind}/[!.]*.{kind}")}
        return sorted(stems.difference(but))

    def stylesheet(self, *names: str) -> Markup:
        sheets = (self.source(f"css/{name}.css") for name in ("base", *names, "custom"))
        return Markup(_CSS_PADDING.sub("", "".join(sheets)))

    @cached_property
    def logo(self) -> Logo | None:
        if not (path := self.settings.logo):
            return None
        if path.suffix.lower() not in _LOGO_TYPES or not path.is_file():
            raise LedgerError(f"The logo {path} is missing or is no PNG, JPEG, GIF, WebP or SVG. Correct `logo`.")
        return Logo(path.suffix.lower(), path.read_bytes())


def escape_output(value: object) -> str:
    if type(value) is str and not ("&" in value or "<" in value or ">" in value or '"' in value or "'" in value):
        return value
    return value if type(value) is Markup else escape(value)


class _QuickEscaping(CodeGenerator):
    """Jinja wraps every value in a Markup object before it joins them, which takes a third of a page's time."""

    def visit_Template(self, node: Template, frame: Frame | None = None) -> None:
        super().visit_Template(node, frame)
        self.writeline(f"from {__name__} import escape_output as escape")


class _QuickCalls(Context):
    """Jinja works out anew for every call what the callee wants to be passed. Macros and our methods never vary."""

    def call(
        self,
        callee: Callable[..., Any],
        /,
        *arguments: Any,
        _loop_vars: object = None,  # Jinja adds these to every call in a loop or a block.
        _block_vars: object = None,
        **named: Any,
    ) -> Any:
        if type(callee) is Macro:
            return callee(self.eval_ctx, *arguments, **named)
        if type(callee) in (MethodType, BuiltinMethodType):
            return callee(*arguments, **named)
        return super().call(callee, *arguments, _loop_vars=_loop_vars, _block_vars=_block_vars, **named)


class _ForgivingCache(FileSystemBytecodeCache):
    """A cache that cannot be read or written is only an empty one."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _compiled_templates() -> FileSystemBytecodeCache | None:
    """Compiling takes longer than the rest of a small report, so Jinja keeps the result in a private folder."""
    try:
        return _ForgivingCache(pattern=f"testledger-{__version__}-%s.compiled")
    except OSError, RuntimeError:
        return None


def _printable(content: bytes) -> bytes:
    """Without control characters, whichever field brought them. Most pages need only a look at their few odd bytes."""
    unusual = content.translate(None, _ORDINARY).decode()
    if text.plain(unusual) == unusual:
        return content
    return re.sub(_FROM_UNUSUAL, lambda found: text.plain(found[0]), content.decode()).encode()


def _filters(settings: Settings) -> dict[str, Any]:
    return {
        "body": values.as_body,
        "coloured": ansi.coloured,
        "day": partial(wording.day, zone=settings.zone),
        "day_and_time": partial(wording.day_and_time, zone=settings.zone),
        "diff": evidence.check_diff,
        "duration": wording.duration,
        "elided": evidence.elided,
        "escaped": ansi.escaped,
        "excerpt": lambda text, files: files.excerpt(text),
        "full_name": evidence.full_name,
        "head_and_tail": head_and_tail,
        "lines": values.as_lines,
        "md": markdown_text.text,
        "md_block": markdown_text.block,
        "md_code": markdown_text.code,
        "md_link": markdown_text.link,
        "number": "{:,}".format,
        "of": wording.count,
        "one_line": text.one_line,
        "plain": text.plain,
        "prose": prose.prose,
        "step_message": evidence.step_message,
        "stream_name": labels.stream_name,
        "summary": evidence.summary_of,
        "text": values.as_text,
        "with_links": ansi.with_links,
    }
