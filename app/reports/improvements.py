"""The report of `improvements`."""

from heapq import nlargest

from app.reports import phrases
from app.reports.parts import MAX_TABLE_ROWS, Figure, Json, Report, Section, Table
from app.reports.plots import Forest
from app.reports.wording import count, counted, label, percent


def outline(result: Json, settings: Json) -> Report:
    held_out = result["n_held_out_trajectories"]
    bar = phrases.value_bar("Learned policy", result, note=f"by {result['estimator']}")
    caption = (
        f"{phrases.dots(settings)} The policy was learned on"
        f" {counted(result['n_training_trajectories'], 'episode')} "
        f"and valued on {held_out:,} others."
    )
    forest = Forest([bar], result["behavior_value"], "logging policy")
    return Report(
        question="Which policy does the log suggest?",
        answer=phrases.valued("the learned policy", result, settings),
        detail=phrases.against_logger(result, result["behavior_value"]),
        reliability=result["reliability"],
        reasons=result["reasons"],
        figures=[
            phrases.figure("Learned policy", result),
            phrases.logger_figure(result["behavior_value"], result),
            Figure(
                phrases.effective(result),
                count(result["effective_sample_size"]),
                f"of {held_out:,} held out",
            ),
            phrases.log_figure(result),
        ],
        sections=[Section("Value on held-out episodes", caption, forest), _policy(result)],
    )


def _policy(result: Json) -> Section:
    rows, caption = result["policy"], "In any other state, the logging policy acts"
    caption += f": that is {percent(result['fallback_share'])} of the held-out steps."
    if len(rows) > MAX_TABLE_ROWS:
        rows = nlargest(MAX_TABLE_ROWS, rows, key=lambda row: row["visits"])
        caption += " The most visited come first."
    body = [
        (
            label(row["state"]),
            label(row["action"]),
            count(row["visits"]),
            count(row["n_actions_tried"]),
        )
        for row in rows
    ]
    columns = ["State", "Action", "Training steps that took it", "Actions tried"]
    return Section("The learned policy", caption, Table(columns, body, len(result["policy"]), 2))
