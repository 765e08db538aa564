"""Static Office Open XML parts of a single-sheet xlsx file."""

from collections.abc import Iterable

_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>'
_SCHEMA_BASE_URI = "http://schemas.openxmlformats.org"
_MAIN_NAMESPACE = f'xmlns="{_SCHEMA_BASE_URI}/spreadsheetml/2006/main"'
_RELATIONSHIPS_URI = f"{_SCHEMA_BASE_URI}/officeDocument/2006/relationships"
_CONTENT_TYPE_PREFIX = "application/vnd.openxmlformats-officedocument.spreadsheetml"

SHEET_PATH = "xl/worksheets/sheet1.xml"
SHEET_EPILOG = "</sheetData></worksheet>"
HEADER_STYLE, DATE_STYLE, TIME_STYLE, DURATION_STYLE = ' s="1"', ' s="2"', ' s="3"', ' s="4"'


def _build_relationships_xml(**targets: str) -> str:
    elements = "".join(
        f'<Relationship Id="{relationship_type}" Type="{_RELATIONSHIPS_URI}/{relationship_type}" '
        f'Target="{target}"/>'
        for relationship_type, target in targets.items()
    )
    return (
        f"{_XML_DECLARATION}<Relationships "
        f'xmlns="{_SCHEMA_BASE_URI}/package/2006/relationships">{elements}</Relationships>'
    )


STATIC_PARTS = {
    "[Content_Types].xml": (
        f'{_XML_DECLARATION}<Types xmlns="{_SCHEMA_BASE_URI}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{_CONTENT_TYPE_PREFIX}.sheet.main+xml"/>'
        f'<Override PartName="/xl/styles.xml" ContentType="{_CONTENT_TYPE_PREFIX}.styles+xml"/>'
        f'<Override PartName="/{SHEET_PATH}" ContentType="{_CONTENT_TYPE_PREFIX}.worksheet+xml"/></Types>'
    ),
    "_rels/.rels": _build_relationships_xml(officeDocument="xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": _build_relationships_xml(
        worksheet="worksheets/sheet1.xml", styles="styles.xml"
    ),
    "xl/workbook.xml": (
        f"{_XML_DECLARATION}<workbook {_MAIN_NAMESPACE} "
        f'xmlns:r="{_RELATIONSHIPS_URI}"><bookViews><workbookView/></bookViews>'
        '<sheets><sheet name="Table" sheetId="1" r:id="worksheet"/></sheets></workbook>'
    ),
    "xl/styles.xml": (
        f"{_XML_DECLARATION}<styleSheet "
        f'{_MAIN_NAMESPACE}><numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy\\-mm\\-dd"/>'
        '<numFmt numFmtId="165" formatCode="yyyy\\-mm\\-dd\\ hh:mm:ss"/></numFmts>'
        '<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>'
        '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
        '<cellXfs count="5">'
        + "".join(
            f'<xf numFmtId="{number_format_id}" fontId="{font_id}" fillId="0" borderId="0" xfId="0" '
            'applyNumberFormat="1" applyFont="1"/>'
            for number_format_id, font_id in ((0, 0), (0, 1), (164, 0), (165, 0), (46, 0))
        )
        + '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
        "</styleSheet>"
    ),
}


def build_sheet_prolog(widths: Iterable[int]) -> str:
    """Return the worksheet XML before the first row: column `widths` and a frozen header pane."""
    columns = "".join(
        f'<col min="{column_number}" max="{column_number}" width="{width}" customWidth="1"/>'
        for column_number, width in enumerate(widths, 1)
    )
    return (
        f'{_XML_DECLARATION}<worksheet {_MAIN_NAMESPACE}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f"<cols>{columns}</cols><sheetData>"
    )
