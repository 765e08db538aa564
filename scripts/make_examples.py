"""Build the course's projects in projects/: python -m scripts.make_examples [KEY ...]"""

import sys
from dataclasses import replace

import neurosim
from neurosim.presentation.headline import format_short_score
from neurosim.project.lessons import LESSONS, Lesson
from neurosim.project.project import Project
from scripts.examples import classification, forecast, lipschitz, training

BUILDERS = classification.EXAMPLES | training.EXAMPLES | lipschitz.EXAMPLES | forecast.EXAMPLES


def build_lesson_project(lesson: Lesson) -> Project:
    project = BUILDERS[lesson.key]()
    return replace(
        project, lesson_key=lesson.key, notes=f"Lesson {lesson.number}: {lesson.title}\n{project.notes}"
    )


def main(requested_keys: list[str]) -> None:
    for lesson in LESSONS:
        if lesson.key in requested_keys or not requested_keys:
            project = build_lesson_project(lesson)
            neurosim.save(project, lesson.path)
            print(lesson.key, *(f"\n  {run.name}: {format_short_score(run)}" for run in project.runs))


if __name__ == "__main__":
    main(sys.argv[1:])
