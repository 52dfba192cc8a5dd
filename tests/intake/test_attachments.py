from base64 import b64encode
from hashlib import sha256
from pathlib import Path

import pytest

from testledger import limits
from testledger.model.run import attachments_of
from testledger.settings import Settings
from testledger.settings.schema import AttachmentSettings
from tests.intake.making import PNG, Heard, native, one, runs, suite, write, zipped

BINARY = zipped({"a": "b"})


WITH_IMAGES = Settings(attachments=AttachmentSettings(images=True))


def attached(path, images=True, **settings):
    write("results/junit.xml", suite("a", out=f"[[ATTACHMENT|{path}]]"))
    (attachment,) = attachments_of(
        one("results/junit.xml", settings=Settings(attachments=AttachmentSettings(images=images, **settings)))
    )
    assert attachment.path == ""
    assert bool(attachment.absent_because) == (not attachment.data and not attachment.text)
    return attachment


@pytest.mark.parametrize(
    ("content", "media_type"),
    [
        (PNG, "image/png"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "image/jpeg"),
        (b"GIF89a\1\0\1\0", "image/gif"),
        (b"RIFF\x24\0\0\0WEBPVP8 ", "image/webp"),
    ],
)
def test_images_are_known_by_content(content, media_type):
    write("shots/a.dat", content)
    image = attached("shots/a.dat")
    assert (image.data, image.media_type, image.size) == (content, media_type, len(content))
    assert image.digest == sha256(content).hexdigest()
    assert "attachments.images" in attached("shots/a.dat", images=False).absent_because


@pytest.mark.parametrize("text", ["<svg onload='x()'/>", "GIF89a password=hunter2", "plain é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_is_text_whatever_it_is_called(text, encoding):
    write("results/shot.png", text.encode(encoding))
    attachment = attached("shot.png")
    assert (attachment.text, attachment.data, attachment.media_type) == (text, None, "text/plain")


def test_nothing_is_read_from_elsewhere():
    outside = write("../outside.png", PNG).resolve()
    write("notes.txt", "private")
    write("key.p12", BINARY)
    write("results/.env", "private")
    Path("results/link.png").symlink_to(outside)
    Path("results/link.txt").symlink_to("../notes.txt")
    for path in (outside, outside.as_uri(), "../../outside.png", "link.png", "notes.txt", "../notes.txt", "link.txt"):
        assert attached(path).absent_because, path
    for path in (".env", "key.p12", "gone.png", "https://files.example/a.png"):
        assert attached(path, binaries=True).absent_because, path


def test_binaries_are_listed_and_copied_only_on_request(monkeypatch):
    write("results/trace.zip", BINARY)
    listed = attached("trace.zip")
    assert (listed.name, listed.size, listed.data) == ("trace.zip", len(BINARY), None)
    assert attached("trace.zip", binaries=True).data == BINARY
    monkeypatch.setattr(limits, "MAX_ATTACHMENT_BYTES", 10)
    assert "limit" in attached("trace.zip", binaries=True).absent_because


@pytest.mark.parametrize("stated", ["/home/ci/work/out/shots/a.png", "D:\\a\\out\\shots\\a.png", "shots\\a.png"])
def test_attachments_travel_with_their_results(stated):
    write("a.zip", zipped({"junit.xml": suite("a", out=f"[[ATTACHMENT|{stated}]]"), "shots/a.png": PNG, "a.png": ""}))
    assert [attachment.data for attachment in attachments_of(one("a.zip", settings=WITH_IMAGES))] == [PNG]


def test_embedded_data_is_verified_in_attempts_and_nested_steps():
    def holding(content, **fields):
        attachment = {"name": "a", "media_type": "image/png", "data": b64encode(content).decode()}
        return {"status": "failed", "attachments": [attachment], **fields}

    steps = [{"name": "outer", "status": "failed", "steps": [holding(b"token=abc", name="inner")]}]
    write("r.json", native(holding(PNG, name="a", steps=steps, attempts=[holding(BINARY)])))
    assert [
        (each.media_type, each.data, each.text) for each in attachments_of(one("r.json", settings=WITH_IMAGES))
    ] == [
        ("image/png", PNG, ""),
        ("text/plain", None, "token=abc"),
        ("application/octet-stream", None, ""),
    ]


def test_images_are_left_out_by_default_however_they_come_and_one_line_says_how_to_keep_them():
    encoded = b64encode(PNG).decode()
    write("r/a.png", PNG)
    ways = [{"path": "a.png"}, {"data": encoded}, {"text": encoded}, {"text": f"data:image/png;base64,{encoded}"}]
    ways.append({"text": f'<img src="data:image/png;base64,{encoded}">'})
    for name in "12":
        write(f"r/{name}.json", native({"name": name, "attachments": [{"name": "page", **way} for way in ways]}))
    heard = Heard()
    for run in runs("r", grouping="each", progress=heard):
        *images, page = attachments_of(run)
        assert {(each.name, each.media_type, each.data, each.text) for each in images} == {
            ("page", "image/png", None, "")
        }
        assert all("--images" in each.absent_because for each in images)
        assert page.text == '<img src="[image left out]">'
    assert ["--images" in line for line in heard.lines] == [True]


def test_a_kept_binary_has_its_media_type_and_suffix():
    write("r/t.zip", zipped({"test.trace": "\0" * 9}))
    video = {"name": "video", "media_type": "video/webm", "data": b64encode(b"\x1aE\xdf\xa3\0\0").decode()}
    write("r/r.json", native({"name": "a", "attachments": [{"name": "trace", "path": "t.zip"}, video]}))
    run = one("r", settings=Settings(attachments=AttachmentSettings(binaries=True)))
    assert [(each.name, each.media_type) for each in attachments_of(run)] == [
        ("trace.zip", "application/zip"),
        ("video.webm", "video/webm"),
    ]


@pytest.mark.parametrize("folder", [".", "service"])
def test_a_path_from_another_machine_never_matches_the_checkout(folder):
    stated = ["config/master.key", "master.key", "docs/logo.png", "reports/key.txt", "test-results/a/shot.png"]
    write("service/package.json", "{}")
    for path in stated:
        write(f"{folder}/{path}", PNG if path.endswith(".png") else "private")
    write(f"{folder}/junit.xml", suite("a", out="\n".join(f"[[ATTACHMENT|/ci/work/{path}]]" for path in stated)))
    run = one(f"{folder}/junit.xml", settings=WITH_IMAGES)
    assert [each.name for each in attachments_of(run) if each.text or each.data] == ["shot.png"]
