"""Reads a report as a person would: a mark's value comes from the ticks beside it."""

import base64
import re
import struct
import zlib
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from references import Array
from runner import Runner


def text_of(element: Element) -> str:
    return "".join(element.itertext())


def pixels_of(image: Element) -> Array:
    """The colours of a PNG picture with a palette, as numbers 0xRRGGBB."""
    data = base64.b64decode(image.attrib["href"].removeprefix("data:image/png;base64,"), validate=True)
    assert data.startswith(b"\x89PNG\r\n\x1a\n")
    chunks, at = {}, 8
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4])
        assert zlib.crc32(data[at + 4 : end]) == int.from_bytes(data[end : end + 4])
        chunks[data[at + 4 : at + 8]], at = data[at + 8 : end], end + 4
    width, height = struct.unpack(">II", chunks[b"IHDR"][:8])
    lines = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, width + 1)
    palette = np.frombuffer(chunks[b"PLTE"], "u1").reshape(-1, 3) @ [2**16, 2**8, 1]
    return np.asarray(palette[lines[:, 1:]])


class Figure:
    def __init__(self, element: Element) -> None:
        self.element = element
        self.caption = element.findtext("figcaption", "")
        self.titles = [text_of(title) for title in self.marks("text", "title")]

    def marks(self, tag: str, kind: str = "") -> list[Element]:
        return [mark for mark in self.element.iter(tag) if not kind or kind in mark.get("class", "").split()]

    def values(self, axis: str, pixels: Any) -> Array:
        first, *_, last = self.marks("text", axis)
        fraction = (np.array(pixels, float) - float(first.attrib[axis])) / (
            float(last.attrib[axis]) - float(first.attrib[axis])
        )
        return np.asarray(float(text_of(first)) * (1 - fraction) + float(text_of(last)) * fraction)

    def points(self, pixels: list[Any]) -> Array:
        x, y = np.array(pixels, float).reshape(-1, 2).T
        return np.column_stack([self.values("x", x), self.values("y", y)])

    def dots(self, kind: str) -> Array:
        return self.points([(dot.get("cx"), dot.get("cy")) for dot in self.marks("circle", kind)])

    def colours(self, kind: str) -> list[int]:
        return [int(dot.attrib["class"].rpartition(" c")[2]) for dot in self.marks("circle", kind)]

    def lines(self) -> list[Array]:
        return [self.points(re.findall(r"[ML]([\d.]+),([\d.]+)", p.attrib["d"])) for p in self.marks("path", "line")]

    def bars(self) -> Array:
        """The left, right and top of each."""
        x, width, y = ([float(bar.attrib[key]) for bar in self.marks("rect")] for key in ("x", "width", "y"))
        return np.column_stack([self.values("x", x), self.values("x", np.add(x, width)), self.values("y", y)])

    def ticks(self, axis: str) -> dict[str, float]:
        """The pixel of each label."""
        return {text_of(tick): float(tick.attrib[axis]) for tick in self.marks("text", axis)}

    def plots(self) -> list["Figure"]:
        """Of a figure of maps, the last is the colour bar."""
        return [Figure(svg) for svg in self.marks("svg")]

    def pixel_centres(self, axis: str) -> Array:
        (image,) = self.marks("image")
        count = pixels_of(image).shape[axis == "x"]
        length = float(image.attrib["width" if axis == "x" else "height"])
        return self.values(axis, float(image.attrib[axis]) + (np.arange(count) + 0.5) / count * length)

    def mapped(self, panel: int = 0) -> Array:
        """The value that the colour bar or the legend gives each pixel of a map, or NaN if it gives none."""
        if legend := self.marks("i"):
            key = {int(mark.attrib["style"][-6:], 16): float(mark.tail or "") for mark in legend}
        else:
            bar = self.plots()[-1]
            key = dict(zip(pixels_of(bar.marks("image")[0])[0], bar.pixel_centres("x"), strict=True))
        return np.asarray(np.vectorize(lambda colour: key.get(colour, np.nan))(pixels_of(self.marks("image")[panel])))

    def table(self) -> list[list[str]]:
        return [[text_of(cell) for cell in row] for row in self.marks("tr")[1:]]


class Page:
    """Runs `report`. The page must be well formed, small, and free of anything that loads or runs."""

    def __init__(self, shardrun: Runner, results: str, **settings: Any) -> None:
        self.result = shardrun.report(f"report {results} -o page.html --force", device="", **settings)["result"]
        source = (shardrun.folder / "page.html").read_bytes()
        assert len(source) == self.result["bytes"] < 2**20
        self.root = ElementTree.fromstring(source)
        for element in self.root.iter():
            assert element.tag not in ("script", "link", "img", "iframe")
            assert element.get("href", "#").startswith(("#", "data:image/png;base64,"))
            assert not any(re.search(r"nan|inf", element.get(key, "")) for key in ("x", "y", "cx", "cy", "d", "width"))
        self.text = text_of(self.root)
        facts = [(text_of(name), value) for name, value in self.root.iterfind(".//dl/div")]
        self.values = {name: value.attrib["title"] for name, value in facts}
        self.rounded = {name: text_of(value) for name, value in facts}

    def all(self, kind: str) -> list[Figure]:
        return [Figure(figure) for figure in self.root.iterfind(f".//figure[@class='{kind}']")]

    def __getitem__(self, kind: str) -> Figure:
        (figure,) = self.all(kind)
        return figure
