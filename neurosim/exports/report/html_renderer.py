"""Renders a report as one HTML file with embedded figures and no scripts."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from pathlib import Path

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.exports.report import blocks
from neurosim.exports.report.matplotlib_canvas import WIDTH_INCHES, render_figure
from neurosim.plots.palette import LIGHT

_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLESHEET = f"""
body {{ margin: 0; background: {LIGHT.window}; color: {LIGHT.text}; overflow-wrap: break-word;
  font: 15px/1.5 "Segoe UI", system-ui, Roboto, Helvetica, Arial, sans-serif; }}
main {{ max-width: 820px; margin: 0 auto; padding: 40px 48px 56px; background: #fff; }}
h1 {{ font-size: 30px; line-height: 1.2; margin: 0; }}
h2 {{ font-size: 20px; margin: 36px 0 14px; padding-bottom: 6px; border-bottom: 2px solid {LIGHT.accent}; }}
h3 {{ font-size: 16px; margin: 20px 0 6px; color: {LIGHT.accent}; }}
caption {{ text-align: left; font-weight: bold; padding-bottom: 6px; }}
.panels {{ display: grid; gap: 16px; }}
.panels figure {{ margin: 6px 0; min-width: 0; }}
.panels figcaption {{ color: inherit; }}
p {{ margin: 10px 0; }}
nav a {{ color: {LIGHT.accent}; text-decoration: none; margin-right: 14px; white-space: nowrap; }}
nav, .remark, figcaption, .finding small, .tiles span {{ font-size: 13px; color: {LIGHT.muted}; }}
.finding {{ border-left: 4px solid; padding: 9px 14px; border-radius: 0 6px 6px 0; }}
.finding small, .tiles span, .tiles strong {{ display: block; }}
.tiles {{ display: flex; flex-wrap: wrap; margin: 0 -5px; }}
.tiles div {{ flex: 1; margin: 5px; padding: 14px 16px; border-radius: 8px; background: {LIGHT.window}; }}
.tiles strong {{ font-size: 28px; line-height: 1.25; }}
.tiles div:first-child {{ background: {LIGHT.accent_soft}; color: {LIGHT.accent}; }}
.grid {{ overflow-x: auto; margin: 16px 0; }}
table {{ border-collapse: collapse; width: 100%; font-size: 13.5px; font-variant-numeric: tabular-nums; }}
th, td {{ text-align: left; vertical-align: top; padding: 5px 10px;
  border-bottom: 1px solid {LIGHT.border}; }}
th {{ background: {LIGHT.window}; }}
figure {{ margin: 18px 0; }}
img {{ width: 100%; }}
pre {{ white-space: pre-wrap; background: {LIGHT.window}; padding: 12px 14px; font-size: 13px; }}
@media (max-width: 600px) {{ main {{ padding: 20px 16px; }} }}
@media print {{ body {{ background: none; }} main {{ padding: 0; }} nav {{ display: none; }}
  figure, tr, .finding {{ break-inside: avoid; }} h2 {{ break-after: avoid; }} }}
"""


def write_file(report: blocks.Report, temporary_path: Path) -> ProgressGenerator[None]:
    links = (
        f'<a href="#part{index}">{_escape_text(linked_section.title)}</a>'
        for index, linked_section in enumerate(report.sections)
    )
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{_escape_text(report.title)}</title>\n<style>{_STYLESHEET}</style>\n</head>\n<body>\n<main>",
        f"<h1>{_escape_text(report.title)}</h1>",
        _render_note(report.subtitle),
        f"<nav>{' '.join(links)}</nav>",
        *(f'<p dir="auto">{_escape_text(paragraph)}</p>' for paragraph in report.notes),
    ]
    for index, section in enumerate(report.sections):
        lines.append(f'<h2 id="part{index}">{_escape_text(section.title)}</h2>')
        for block in section.blocks:
            yield Progress("Laying out the report", index / len(report.sections))
            lines.append(_render_block(block))
    temporary_path.write_text("\n".join([*lines, "</main>\n</body>\n</html>\n"]), encoding="utf-8")


def _escape_text(text: str) -> str:
    return escape(blocks.sanitize_text(text))


def _render_note(text: str) -> str:
    return f'<p class="remark">{_escape_text(text)}</p>' if text else ""


def _render_table_row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{_escape_text(cell)}</{tag}>" for cell in cells) + "</tr>\n"


def _render_figure(block: blocks.FigureBlock, width_inches: float) -> str:
    svg = render_figure(block.figure, block.height_inches, blocks.sanitize_text, "svg", width_inches)
    caption = _escape_text(block.caption)
    return (
        f"<figure><strong>{_escape_text(block.title)}</strong>"
        f'<img alt="{caption}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _render_block(block: blocks.Block) -> str:
    match block:
        case blocks.TextBlock():
            return _render_note(block.text) if block.is_note else f"<p>{_escape_text(block.text)}</p>"
        case blocks.HeadingBlock():
            return f"<h3>{_escape_text(block.text)}</h3>"
        case blocks.ListBlock():
            return "<ul>" + "".join(f"<li>{_escape_text(item)}</li>" for item in block.items) + "</ul>"
        case blocks.DiagnosticBlock():
            border_color, background = blocks.SEVERITY_COLORS[block.severity]
            return (
                f'<p class="finding" style="border-color: {border_color}; background: {background}">'
                f"{_escape_text(block.message)} <small>{_escape_text(block.explanation)}</small></p>"
            )
        case blocks.MetricsBlock():
            tiles = (
                f"<div><strong>{_escape_text(value)}</strong> {_escape_text(name)} "
                f"<span>{_escape_text(note)}</span></div>"
                for name, value, note in block.entries
            )
            return f'<div class="tiles">{"".join(tiles)}</div>'
        case blocks.TableBlock():
            body = "".join(_render_table_row("td", row) for row in block.rows)
            table = (
                f"<table><caption>{_escape_text(block.title)}</caption>"
                f"<thead>{_render_table_row('th', block.header)}</thead><tbody>{body}</tbody></table>"
            )
            return f'<div class="grid">{table}</div>{_render_note(block.note)}'
        case blocks.FigureBlock():
            return _render_figure(block, WIDTH_INCHES)
        case blocks.PanelsBlock():
            panels = "".join(_render_figure(x, WIDTH_INCHES / block.column_count) for x in block.panels)
            columns = f"grid-template-columns: repeat({block.column_count}, 1fr)"
            return f'<div class="panels" style="{columns}">{panels}</div>'
        case blocks.CodeBlock():
            return "<pre>" + "\n".join(map(_escape_text, block.lines)) + "</pre>"
