"""Files that no library here writes."""

import io
import struct
import zipfile

_END, _FREE = 0xFFFFFFFE, 0xFFFFFFFF


def open_document(kind, body, text_styles):
    names = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "text", "style", "table")
    )
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {settings}/></style:style>'
        for name, settings in text_styles.items()
    )
    content = f"<office:automatic-styles>{styles}</office:automatic-styles><office:body>{body}</office:body>"
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("mimetype", f"application/vnd.oasis.opendocument.{kind}")
        archive.writestr("content.xml", f"<office:document-content {names}>{content}</office:document-content>")
    return data.getvalue()


def compound_file(streams):
    """Microsoft's container, for up to seven streams of at most 128 bytes, which all lie in its mini stream."""

    def entry(name, kind, sibling, child, start, size):
        encoded = name.encode("utf-16-le") + b"\0\0"
        return struct.pack("<64sHBBIII36xIQ", encoded, len(encoded), kind, 1, _FREE, sibling, child, start, size)

    def table(values):
        return struct.pack("<128I", *values, *[_FREE] * (128 - len(values)))

    entries, chains = entry("Root Entry", 5, _FREE, 1, 4, 1024), []
    for number, (name, data) in enumerate(streams.items(), 1):
        entries += entry(name, 2, number + 1 if number < len(streams) else _FREE, _FREE, len(chains), len(data))
        chains += [len(chains) + 1 if len(data) > 64 else _END, _END]
    header = struct.pack(
        "<8s16xHHHHH6x9I", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, 3, 1, _END, 0
    )
    sectors = table([0xFFFFFFFD, 2, _END, _END, 5, _END]) + entries.ljust(1024, b"\0") + table(chains)
    content = b"".join(data.ljust(128, b"\0") for data in streams.values())
    return header + table([0])[:436] + sectors + content.ljust(1024, b"\0")
