"""Renders a report as an A4 PDF with Typst, which shapes text and orders right-to-left scripts."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typst

from neurosim.core.formatting import truncate_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.exports.report import blocks, fonts
from neurosim.exports.report.matplotlib_canvas import WIDTH_INCHES, render_figure
from neurosim.exports.report.pdf_template import TEMPLATE
from neurosim.plots.palette import LIGHT

_COLOR_NAMES = ("text", "muted", "accent", "accent_soft", "window", "border")
# A block with more characters may be split across pages.
_MAX_UNSPLIT_LENGTH = 1_000
_MAX_FOOTER_LENGTH = 100


def write_file(report: blocks.Report, temporary_path: Path) -> ProgressGenerator[tuple[str, ...]]:
    encoder, sections = _BlockEncoder(), []
    for index, section in enumerate(report.sections):
        encoded_blocks = []
        for block in section.blocks:
            yield Progress("Laying out the report", index / len(report.sections))
            encoded_blocks.append(encoder.encode_block(block))
        sections.append({"title": section.title, "blocks": encoded_blocks})
    title, subtitle, *notes = encoder.encode_texts((report.title, report.subtitle, *report.notes))
    content = {
        "title": title,
        "subtitles": [subtitle, *encoder.glyphs.notes],
        "notes": [(text, blocks.is_right_to_left(text)) for text in notes],
        "footer": truncate_text(title, _MAX_FOOTER_LENGTH),
        "summary": sections.pop(0)["blocks"] if report.has_summary else [],
        "sections": sections,
        "width": WIDTH_INCHES,
        "colors": {name: getattr(LIGHT, name) for name in _COLOR_NAMES},
        "fonts": [fonts.PRIMARY_FAMILY, *fonts.find_fallback_families("".join(encoder.characters))],
    }
    yield Progress("Writing the pages", 1.0)
    temporary_path.write_bytes(
        typst.compile(
            TEMPLATE.encode(),
            format="pdf",
            font_paths=typst.Fonts(font_paths=[str(fonts.PRIMARY_FONT_DIRECTORY)]),
            sys_inputs={"report": json.dumps(content)},
        )
    )
    return encoder.glyphs.notes


class _BlockEncoder:
    """Converts blocks to the JSON objects that the template reads."""

    def __init__(self) -> None:
        self.glyphs = fonts.GlyphSubstitution()
        self.characters: set[str] = set()

    def encode_texts(self, texts: Iterable[str]) -> list[str]:
        sanitized = list(map(self.glyphs.sanitize_text, texts))
        self.characters.update(*sanitized)
        return sanitized

    def _encode_fields(self, kind: str, block: blocks.Block, *names: str) -> dict[str, Any]:
        texts = self.encode_texts(getattr(block, name) for name in names)
        return {"kind": kind, **dict(zip(names, texts, strict=True))}

    def encode_block(self, block: blocks.Block) -> dict[str, Any]:
        match block:
            case blocks.TextBlock():
                return self._encode_fields("text", block, "text") | {"is_note": block.is_note}
            case blocks.HeadingBlock():
                return self._encode_fields("heading", block, "text")
            case blocks.ListBlock():
                return {"kind": "list", "items": self.encode_texts(block.items)}
            case blocks.DiagnosticBlock():
                border, background = blocks.SEVERITY_COLORS[block.severity]
                return self._encode_fields("diagnostic", block, "message", "explanation") | {
                    "border": border,
                    "background": background,
                    "is_long": len(block.message + block.explanation) > _MAX_UNSPLIT_LENGTH,
                }
            case blocks.MetricsBlock():
                return {"kind": "metrics", "entries": list(map(self.encode_texts, block.entries))}
            case blocks.TableBlock():
                length = sum(len(cell) for row in block.rows for cell in row)
                return self._encode_fields("table", block, "title", "note") | {
                    "header": self.encode_texts(block.header),
                    "rows": list(map(self.encode_texts, block.rows)),
                    "fractions": block.compute_column_fractions(),
                    "is_long": block.is_long or length > _MAX_UNSPLIT_LENGTH,
                }
            case blocks.FigureBlock():
                return self._encode_figure(block, WIDTH_INCHES)
            case blocks.PanelsBlock():
                panels = [self._encode_figure(x, WIDTH_INCHES / block.column_count) for x in block.panels]
                return {"kind": "panels", "column_count": block.column_count, "panels": panels}
            case blocks.CodeBlock():
                return {"kind": "code", "lines": self.encode_texts(block.lines)}

    def _encode_figure(self, block: blocks.FigureBlock, width_inches: float) -> dict[str, Any]:
        svg = render_figure(
            block.figure,
            block.height_inches,
            self.glyphs.sanitize_text,
            "svg",
            width_inches,
            outlines_text=True,
        )
        return self._encode_fields("figure", block, "title", "caption") | {"svg": svg.decode()}
