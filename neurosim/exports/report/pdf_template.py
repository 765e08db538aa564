"""The Typst source that lays out a report. The report arrives as JSON, so its text is never markup."""

TEMPLATE = r"""
#let report = json(bytes(sys.inputs.report))
#let colors = report.colors.pairs().map(((name, value)) => (name, rgb(value))).to-dict()
#let note(body) = text(0.84em, colors.muted, body)

#set document(title: report.title)
#set text(9pt, colors.text, font: report.fonts, lang: "en", ligatures: false)
#set par(leading: 0.6em, spacing: 1em)
#set block(spacing: 1em)
#set page("a4", margin: (x: (210mm - report.width * 1in) / 2, y: 0.75in), footer: context note(
  grid(columns: (1fr, auto), gutter: 2em, report.footer, [Page #counter(page).display()]),
))
#show title: set text(20pt)
#show heading.where(level: 1): it => block(
  width: 100%, above: 2em, below: 0.8em, inset: (bottom: 5pt), sticky: true,
  stroke: (bottom: 1.2pt + colors.accent), text(13pt, it.body),
)
#show heading.where(level: 2): it => block(
  above: 1.35em, below: 0.7em, sticky: true, text(colors.accent, it.body),
)
// Let a very long name break, as it would otherwise cross the margin.
#show regex("[!-~]{60,}"): it => it.text.clusters().map(box).join()

#let chart(item) = block(breakable: false, width: 100%, {
  show regex("[!-~]{24,}"): it => { show "_": box; it }
  if item.title != "" { block(below: 0.4em, strong(item.title)) }
  block(below: 0.5em, image(bytes(item.svg), format: "svg", width: 100%, alt: item.caption))
  if item.title != "" { text(0.92em, item.caption) } else { note(item.caption) }
})

#let render(item) = if item.kind == "text" {
  block(if item.is_note { note(item.text) } else { item.text })
} else if item.kind == "heading" {
  heading(level: 2, item.text)
} else if item.kind == "list" {
  list(spacing: 0.75em, ..item.items)
} else if item.kind == "diagnostic" {
  block(
    width: 100%, inset: (x: 1.1em, y: 0.8em), above: 0.7em, below: 0.7em, breakable: item.is_long,
    fill: rgb(item.background), stroke: (left: 2.5pt + rgb(item.border)),
    { item.message; if item.explanation != "" { parbreak(); note(item.explanation) } },
  )
} else if item.kind == "metrics" {
  block(breakable: false, above: 0.7em, grid(
    columns: (1fr,) * item.entries.len(), gutter: 5pt, inset: 0.9em,
    fill: (x, _) => if x == 0 { colors.accent_soft } else { colors.window },
    ..item.entries.enumerate().map(((index, (name, value, remark))) => stack(
      spacing: 0.7em,
      text(1.7em, if index == 0 { colors.accent } else { colors.text }, strong(value)),
      text(0.9em, name), note(remark),
    )),
  ))
} else if item.kind == "table" {
  if item.title != "" { block(sticky: true, above: 1.5em, below: 0.6em, strong(item.title)) }
  block(breakable: item.is_long, text(7.5pt, table(
    columns: item.fractions.map(fraction => fraction * 1fr), inset: (x: 4pt, y: 4.5pt),
    stroke: (_, _) => (bottom: 0.5pt + colors.border), fill: (_, y) => if y == 0 { colors.window },
    table.header(..item.header.map(strong)), ..item.rows.flatten(),
  )))
  if item.note != "" { block(note(item.note)) }
} else if item.kind == "figure" {
  chart(item)
} else if item.kind == "panels" {
  block(breakable: false, above: 1.2em, below: 1.5em, grid(
    columns: (1fr,) * item.column_count, column-gutter: 1.2em, ..item.panels.map(chart),
  ))
} else if item.kind == "code" {
  for line in item.lines { par(hanging-indent: 2em, line) }
}

#let opening = {
  title(report.title)
  for line in report.subtitles { block(above: 0.8em, below: 1.3em, note(line)) }
  for (paragraph, is_rtl) in report.notes {
    set text(dir: if is_rtl { rtl } else { ltr })
    block(width: 100%, paragraph)
  }
  report.summary.map(render).join()
}
// Reduce the text size if that keeps the summary on one page.
#context {
  let fits(size) = measure(text(size, opening), width: report.width * 1in).height <= 297mm - 1.5in
  let size = (9pt, 8.5pt, 8pt, 7.5pt).find(fits)
  text(if size == none { 9pt } else { size }, opening)
}
#for (index, section) in report.sections.enumerate() {
  if index == 0 and report.summary.len() > 0 { pagebreak(weak: true) }
  heading(section.title)
  for (item, next) in section.blocks.zip(section.blocks.slice(1) + ((kind: none),)) {
    // Keep a figure on the same page as the text that introduces it.
    let is_introduction = item.kind in ("text", "diagnostic") and next.kind in ("figure", "panels")
    if is_introduction { block(sticky: true, render(item)) } else { render(item) }
  }
}
"""
