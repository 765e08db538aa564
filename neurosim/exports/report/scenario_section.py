"""The project's saved scenarios, as predicted by the reported run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from neurosim.core.formatting import format_count
from neurosim.data.table import Table
from neurosim.exports.report.blocks import Block, TableBlock, convert_table_to_block
from neurosim.inference.prediction import Predictions
from neurosim.presentation.best_inputs import build_side_by_side_table
from neurosim.project.scenario import Scenario

_MAX_SCENARIOS_PER_TABLE, _MAX_SUMMARY_ROW_COUNT = 5, 8


def build_scenario_section(predictions: Predictions, scenarios: Sequence[Scenario]) -> Iterator[TableBlock]:
    """Yield tables with a column for each scenario: its prediction first, then its inputs."""
    labels, *columns = build_side_by_side_table(predictions, [x.name for x in scenarios]).columns
    for start in range(0, len(columns), _MAX_SCENARIOS_PER_TABLE):
        table = Table((labels, *columns[start : start + _MAX_SCENARIOS_PER_TABLE]))
        yield convert_table_to_block(table, title="Saved scenarios: predictions and inputs")


def build_scenario_summary(predictions: Predictions, scenarios: Sequence[Scenario]) -> Block:
    """Return the first scenarios with their predictions and warnings, and the inputs in which they differ."""
    block = next(build_scenario_section(predictions, scenarios))
    input_names = predictions.input_table.names
    results = [row for row in block.rows if row[0] not in input_names]
    inputs = [row for row in block.rows if row[0] in input_names and (len(row) == 2 or len(set(row[1:])) > 1)]
    rows = (*results, *inputs[:_MAX_SUMMARY_ROW_COUNT])
    omitted_counts = {
        "input": len(input_names) - len(rows) + len(results),
        "scenario": len(scenarios) + 1 - len(block.header),
    }
    omissions = " and ".join(format_count(count, noun) for noun, count in omitted_counts.items() if count)
    return replace(block, rows=rows, title="", note=omissions and f"Not shown: {omissions}.")
