"""Renders a report as an editable A4 Word document, with named styles and real tables."""

import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Inches, Mm, Pt, RGBColor

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.exports.report import blocks
from neurosim.exports.report.fonts import GlyphSubstitution
from neurosim.exports.report.matplotlib_canvas import WIDTH_INCHES, render_figure
from neurosim.plots.palette import LIGHT

# Style name: (font size, color, space before, space after), in points.
_STYLES = {
    "Normal": (9.5, LIGHT.text, 0, 5),
    "Title": (20, LIGHT.text, 0, 3),
    "Heading 1": (14, LIGHT.text, 16, 5),
    "Heading 2": (11, LIGHT.accent, 8, 3),
    "Note": (8, LIGHT.muted, 0, 5),
    "Label": (9.5, LIGHT.text, 5, 2),
    "Metric": (17, LIGHT.text, 4, 0),
    "Table Text": (8.5, LIGHT.text, 2, 2),
    "Finding": (9.5, LIGHT.text, 4, 4),
}
_BOLD_STYLES = ("Title", "Label", "Metric")
_PICTURE_WIDTH_FRACTION = 0.92
# Word orders right-to-left words correctly only in a run that is marked as such.
_RIGHT_TO_LEFT_PATTERN = re.compile(f"({blocks.RIGHT_TO_LEFT}+(?: {blocks.RIGHT_TO_LEFT}+)*)")


def write_file(report: blocks.Report, temporary_path: Path) -> ProgressGenerator[tuple[str, ...]]:
    writer = _DocumentWriter(report)
    for index, section in enumerate(report.sections):
        if index or not report.has_summary:
            heading = _add_paragraph(writer.document, section.title, "Heading 1")
            heading.paragraph_format.page_break_before = report.has_summary and index == 1
        for block in section.blocks:
            yield Progress("Laying out the report", index / len(report.sections))
            writer.add_block(block)
    writer.document.save(str(temporary_path))
    return writer.glyphs.notes


def _make_element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def _add_paragraph(container: Any, text: str, style: str) -> Any:
    paragraph = container.add_paragraph(style=style)
    for index, part in enumerate(_RIGHT_TO_LEFT_PATTERN.split(blocks.sanitize_text(text))):
        if part:
            paragraph.add_run(part).font.rtl = True if index % 2 else None
    return paragraph


def _fill_cell(cell: Any, texts: Sequence[tuple[str, str]], background: str = "") -> None:
    """Replace the empty paragraph of `cell` by `texts`, which are (text, style) pairs."""
    cell._tc.clear_content()
    for text, style in texts:
        _add_paragraph(cell, text, style)
    if background:
        cell._tc.get_or_add_tcPr().append(_make_element("shd", val="clear", fill=background.lstrip("#")))


class _DocumentWriter:
    def __init__(self, report: blocks.Report) -> None:
        self.document: Any = docx.Document()
        self.glyphs = GlyphSubstitution()
        properties, page = self.document.core_properties, self.document.sections[0]
        properties.title = blocks.sanitize_text(report.title)[:255]  # The format's limit.
        properties.author = properties.comments = properties.last_modified_by = ""
        properties.created = properties.modified = datetime.now(UTC)
        page.page_width, page.page_height = Mm(210), Mm(297)
        page.left_margin = page.right_margin = Emu((Mm(210) - Inches(WIDTH_INCHES)) // 2)
        page.top_margin = page.bottom_margin = Inches(0.75)
        self._define_styles()
        footer = page.footer.paragraphs[0]
        footer.text, footer.style = "Page ", "Note"
        footer._p.append(_make_element("fldSimple", instr="PAGE"))
        _add_paragraph(self.document, report.title, "Title")
        _add_paragraph(self.document, report.subtitle, "Note")
        for paragraph in report.notes:
            added_paragraph = _add_paragraph(self.document, paragraph, "Normal")
            if blocks.is_right_to_left(paragraph):
                added_paragraph._p.get_or_add_pPr().append(_make_element("bidi"))

    def _define_styles(self) -> None:
        styles = self.document.styles
        for name, (size, color, space_before, space_after) in _STYLES.items():
            if name not in styles:
                styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
            font, spacing = styles[name].font, styles[name].paragraph_format
            font.size, font.color.rgb = Pt(size), RGBColor.from_string(color.lstrip("#"))
            font.bold = font.bold or name in _BOLD_STYLES
            # Right-to-left and Indic scripts have a font size of their own.
            properties = styles[name].element.rPr
            for element in properties.findall(qn("w:szCs")):
                properties.remove(element)
            properties.sz.addnext(_make_element("szCs", val=str(round(2 * size))))
            spacing.space_before, spacing.space_after = Pt(space_before), Pt(space_after)
        styles["Normal"].font.name, styles["Normal"].paragraph_format.line_spacing = "Calibri", 1.0
        styles["Label"].paragraph_format.keep_with_next = True

    def add_block(self, block: blocks.Block) -> None:
        match block:
            case blocks.TextBlock():
                _add_paragraph(self.document, block.text, "Note" if block.is_note else "Normal")
            case blocks.HeadingBlock():
                _add_paragraph(self.document, block.text, "Heading 2")
            case blocks.ListBlock():
                for item in block.items:
                    _add_paragraph(self.document, item, "List Bullet")
            case blocks.DiagnosticBlock():
                texts = [(block.message, "Finding"), *[(block.explanation, "Note")] * bool(block.explanation)]
                _fill_cell(self._add_grid([1])[0][0], texts, blocks.SEVERITY_COLORS[block.severity][1])
            case blocks.MetricsBlock():
                (cells,) = self._add_grid([1 / len(block.entries)] * len(block.entries))
                for index, (name, value, note) in enumerate(block.entries):
                    texts = [(value, "Metric"), (name, "Table Text"), (note, "Note")]
                    _fill_cell(cells[index], texts, LIGHT.window if index else LIGHT.accent_soft)
            case blocks.TableBlock():
                self._add_table(block)
            case blocks.FigureBlock():
                self._add_figure(self.document, block, WIDTH_INCHES)
            case blocks.PanelsBlock():
                (cells,) = self._add_grid([1 / block.column_count] * block.column_count)
                for cell, panel in zip(cells, block.panels, strict=False):
                    _fill_cell(cell, [])
                    self._add_figure(cell, panel, WIDTH_INCHES / block.column_count)
            case blocks.CodeBlock():
                for line in block.lines:
                    _add_paragraph(self.document, line, "Table Text")

    def _add_grid(self, fractions: Sequence[float], row_count: int = 1) -> list[Any]:
        """Add a borderless table with the column width `fractions`, and return the cells of each row."""
        table = self.document.add_table(row_count, len(fractions))
        table.autofit = False
        widths, cells_by_row = [Inches(fraction * WIDTH_INCHES) for fraction in fractions], []
        for row in table.rows:
            row._tr.get_or_add_trPr().append(_make_element("cantSplit"))
            cells_by_row.append(row.cells)
        for items in (table.columns, *cells_by_row):
            for item, width in zip(items, widths, strict=True):
                item.width = width
        # Word merges tables that no paragraph separates.
        spacing = self.document.add_paragraph().paragraph_format
        spacing.line_spacing, spacing.space_after = Pt(4), 0
        return cells_by_row

    def _add_table(self, block: blocks.TableBlock) -> None:
        if block.title:
            _add_paragraph(self.document, block.title, "Label")
        cells_by_row = self._add_grid(block.compute_column_fractions(), 1 + len(block.rows))
        table = self.document.tables[-1]
        table.rows[0]._tr.get_or_add_trPr().append(_make_element("tblHeader"))
        table.style = "Light Shading"
        for cells, row in zip(cells_by_row, (block.header, *block.rows), strict=True):
            for cell, text in zip(cells, row, strict=True):
                _fill_cell(
                    cell, [(text, "Table Text")], "#ffffff" if row is not block.header else LIGHT.window
                )
        if block.note:
            _add_paragraph(self.document, block.note, "Note")

    def _add_figure(self, container: Any, block: blocks.FigureBlock, width_inches: float) -> None:
        if block.title:
            _add_paragraph(container, block.title, "Label")
        png = render_figure(block.figure, block.height_inches, self.glyphs.sanitize_text, "png", width_inches)
        paragraph = container.add_paragraph()
        paragraph.paragraph_format.keep_with_next, paragraph.paragraph_format.space_after = True, 0
        picture = paragraph.add_run().add_picture(
            io.BytesIO(png), Inches(_PICTURE_WIDTH_FRACTION * width_inches)
        )
        picture._inline.attrib.update({"distL": "0", "distR": "0"})
        picture._inline.docPr.set("descr", blocks.sanitize_text(block.figure.title))
        _add_paragraph(container, block.caption, "Table Text" if block.title else "Note")
