"""Finds the files in blocks of content, which is how MCP, LangChain and OpenAI show bytes to a model."""

import binascii
import urllib.parse
from typing import Any

import qilbee_media
from qilbee_output import Content

Block = dict[str, Any]


def typed(data: bytes, media_type: str, name: str = "") -> Content:
    family = media_type.partition("/")[0]
    extension = qilbee_media.extension_of(media_type.partition(";")[0])
    stem = family if family in ("image", "audio", "video") else "file"
    if family == "application" and extension:  # FastMCP's File(format="xlsx") is application/xlsx
        media_type = qilbee_media.table()[extension]
    return Content(data, name, "" if media_type == qilbee_media.UNKNOWN else media_type, stem, extension)


def decoded(text: object, media_type: object, name: object) -> Content | None:
    """text is base64, or a data URL of it."""
    if not isinstance(text, str):
        return None
    if text.startswith("data:"):
        media_type, _, text = text.removeprefix("data:").partition(";base64,")
        if not text:
            return None
    try:
        data = binascii.a2b_base64(text)
    except ValueError:
        return None
    return typed(data, str(media_type or ""), str(name or ""))


def of_resource(resource: Block) -> Content | None:
    uri = urllib.parse.urlsplit(str(resource.get("uri")))
    name = urllib.parse.unquote(uri.path.rpartition("/")[2])
    if uri.scheme == "file" and isinstance(text := resource.get("text"), str):
        return typed(text.encode(), resource.get("mimeType") or "", name)
    return decoded(resource.get("blob"), resource.get("mimeType"), name)


def content_of(block: Block) -> Content | None:
    """None if it is no block, or has no bytes of its own, as when it is text or a link."""
    match block:
        case {"type": "resource", "resource": dict(resource)}:
            return of_resource(resource)
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)} if url.startswith("data:"):
            return decoded(url, "", "")
        case {"type": "image", "image_url": str(url)} if url.startswith("data:"):
            return decoded(url, "", "")
        case {"type": "file", "file_data": str(data)}:
            return decoded(data, "", block.get("filename"))
        case {"type": "image" | "audio", "data": data, "mimeType": media_type}:
            return decoded(data, media_type, "")
        case {"type": "image" | "audio" | "video" | "file", "mime_type": media_type}:
            data = block.get("data" if block.get("source_type") == "base64" else "base64")
            extras = block.get("extras")
            name = block.get("filename") or (isinstance(extras, dict) and extras.get("filename"))
            return decoded(data, media_type, name)
    return None
