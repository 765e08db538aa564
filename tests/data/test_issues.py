import numpy as np
import pytest

from neurosim.core.progress import run_to_completion
from neurosim.data.dataset import Role
from neurosim.data.editing import build_dataset, with_roles
from neurosim.data.issues import find_data_issues
from neurosim.data.reading import read_file
from neurosim.data.samples import SAMPLES

ROW_COUNT = 200
A, B, C = np.random.default_rng(1).normal(10, 1, (3, ROW_COUNT))
CLASSES = np.where(A + B > 20, "yes", "no")


def find_issues_by_topic(dataset):
    return {issue.topic: issue for issue in run_to_completion(find_data_issues(dataset))}


def make_dataset(extra=C, target=CLASSES):
    return build_dataset({"a": A, "b": B, "extra": extra, "y": target})


def replace_values(values, row_indices, value):
    values = values.astype(object)
    values[row_indices] = value
    return values


def test_clean_table_has_no_issues():
    assert find_issues_by_topic(make_dataset()) == {}
    assert find_issues_by_topic(make_dataset(np.arange(ROW_COUNT) % 2, np.sort(CLASSES))) == {}


@pytest.mark.parametrize(
    ("topic", "dataset", "expected_message"),
    [
        ("leak", make_dataset(np.where(CLASSES == "yes", "paid", "open")), '"extra"'),
        ("leak", make_dataset((CLASSES == "yes") * 50 + C), '"extra"'),
        ("leak", make_dataset(np.exp(C), C), '"extra"'),
        ("outliers", make_dataset(replace_values(C, [16], 630)), "Row 17 has 630"),
        ("missing code", make_dataset(replace_values(C, [3, 9], -1)), "-1"),
        ("missing code", make_dataset(replace_values(np.resize(["u", "v"], ROW_COUNT), [3], "NA")), '"NA"'),
        ("rare classes", make_dataset(C, replace_values(CLASSES, [0, 1], "maybe")), '"maybe" (2 rows)'),
        ("slips", make_dataset(replace_values(np.resize(["u", "v"], ROW_COUNT), [3], "v.")), '"v." for "v"'),
        ("slips", make_dataset(replace_values(np.resize(["u", "v"], ROW_COUNT), [3], "ｖ")), '"ｖ" for "v"'),
        ("blanks", make_dataset(replace_values(C, [1, 2, 3], None)), "3 missing cells"),
        ("many categories", make_dataset([f"k{row % 60}" for row in range(ROW_COUNT)]), '"extra"'),
        (
            "dates",
            make_dataset(np.datetime64("2024-01-01") + np.arange(ROW_COUNT).astype("timedelta64[D]")),
            '"extra"',
        ),
        ("constant inputs", with_roles(make_dataset([1] * ROW_COUNT), ["extra"], Role.INPUT), '"extra"'),
    ],
)
def test_issue_is_detected_and_resolved_by_its_fix(topic, dataset, expected_message):
    issues = find_issues_by_topic(dataset)
    assert list(issues) == [topic]
    assert expected_message in issues[topic].message
    assert topic not in find_issues_by_topic(issues[topic].fix.apply(dataset))


def test_identifier_used_as_input_gives_warning():
    dataset = make_dataset(np.arange(ROW_COUNT))
    assert not find_issues_by_topic(dataset)["ids"].is_warning
    assert find_issues_by_topic(find_issues_by_topic(dataset)["ids"].fix.apply(dataset))["ids"].is_warning


def test_duplicates_agree_with_brute_force():
    cells = np.random.default_rng(2).choice([0.0, 1.5, np.nan], (ROW_COUNT, 4))
    cells[:, 3] = np.nan_to_num(cells[:, 3])
    keys = [str(row) for row in cells]
    issue = find_issues_by_topic(build_dataset(dict(zip("abcy", cells.T, strict=True))))["duplicates"]
    assert issue.row_indices.tolist() == [row for row, key in enumerate(keys) if key in keys[:row]]


def test_heart_disease_reports_its_six_missing_cells():
    sample = next(sample for sample in SAMPLES if sample.key == "heart_disease")
    assert find_issues_by_topic(run_to_completion(read_file(sample.path)))["blanks"].message.startswith(
        "6 missing cells"
    )
