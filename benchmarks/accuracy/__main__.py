"""python -m benchmarks.accuracy DIRECTORY...: log loss or RMSE of the defaults and of other tools.

The other libraries are slow, so their scores are cached in benchmarks/cache.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.accuracy.datasets import Task, generate_synthetic_tasks, load_real_tasks
from benchmarks.accuracy.neurosim_scores import score_neurosim
from benchmarks.accuracy.peers import PEERS, score_peer


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", metavar="DIRECTORY", nargs="*", type=Path, help="of CSV files")
    parser.add_argument("--synthetic", action="store_true", help="add the generated tables")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=["CatBoost"], help="tools to run")
    parser.add_argument(
        "--scores", type=Path, help='a JSON file of errors on the same folds: {tool: {table: {"error": 0.5}}}'
    )
    return parser.parse_args()


def _print_summary(title: str, ratios: dict[str, dict[str, float]]) -> None:
    """`ratios` holds neurosim's error over each tool's, by tool and table."""
    for tool, tool_ratios in ratios.items():
        mean, worst = np.exp(np.log(list(tool_ratios.values())).mean()), max(tool_ratios, key=tool_ratios.get)
        print(
            f"{title}: {mean:.3f} of the error of {tool} on {len(tool_ratios)} tables; "
            f"at worst {tool_ratios[worst]:.3f}, on {worst}"
        )


def main() -> None:
    arguments = _parse_arguments()
    stored_scores = json.loads(arguments.scores.read_text()) if arguments.scores else {}
    groups: dict[str, list[Task]] = {
        "Real": [task for directory in arguments.directories for task in load_real_tasks(directory)],
        "Synthetic": list(generate_synthetic_tasks()) if arguments.synthetic else [],
    }
    for title, tasks in groups.items():
        ratios: dict[str, dict[str, float]] = {}
        for task in tasks:
            error, seconds = score_neurosim(task)
            errors = {
                tool: scores[task.name]["error"]
                for tool, scores in stored_scores.items()
                if task.name in scores
            }
            errors |= {peer: score_peer(peer, task)[0] for peer in arguments.peers}
            for tool, tool_error in errors.items():
                ratios.setdefault(tool, {})[task.name] = error / tool_error
            ratio_text = "".join(f"  {tool} {ratios[tool][task.name]:.3f}" for tool in errors)
            print(f"{task.name:28}{error:10.5g}{seconds:6.1f} CPU s{ratio_text}", flush=True)
        _print_summary(title, ratios)


if __name__ == "__main__":
    main()
