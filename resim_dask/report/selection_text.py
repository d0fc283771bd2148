"""A selection as a JSON document, and that document as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from resim_dask.report.page import Table
from resim_dask.selection.result import Selection
from resim_dask.wording import counted, printable

_RUNNERS_UP = 3


def selection_document(selection: Selection, names: Sequence[str]) -> dict[str, Any]:
    selected = [j for j in selection.order if selection.support[j]]
    document = {
        "predictors": len(names),
        "selected": [names[j] for j in selected],
        "coefficients": {names[j]: selection.coefficients[j] for j in selected},
        "intercept": selection.intercept,
        "order": [names[j] for j in selection.order],
        "path": selection.path,
    }
    if selection.probabilities is not None:
        document["expected_f1"] = selection.expected_f1
        document["inclusion_probabilities"] = dict(zip(names, selection.probabilities, strict=True))
    return document


def selection_text(document: dict[str, Any]) -> str:
    selected, evidence = document["selected"], _evidence(document)
    lines = [
        f"{document['method']} selects {len(selected) or 'none'} of "
        f"{counted(document['predictors'], 'predictor')} of {printable(document['target'])}, "
        f"from {document['rows']:,} rows."
    ]
    if selected:
        table = {
            "Predictor": selected,
            "Coefficient": [f"{document['coefficients'][name]:.4g}" for name in selected],
        } | {title: [values[name] for name in selected] for title, values in evidence.items()}
        lines += ["", Table("", pd.DataFrame(table)).text(), ""]
        if np.isfinite(document["intercept"]):
            lines.append(f"Intercept: {document['intercept']:.4g}")
    if others := [name for name in document["order"] if name not in selected][:_RUNNERS_UP]:
        described = (
            printable(name) + "".join(f" ({values[name]})" for values in evidence.values())
            for name in others
        )
        lines.append(f"Next in line: {', '.join(described)}")
    if (expected := document.get("expected_f1")) is not None:
        what = (
            "Expected F1 of this selection" if selected else "Probability that none has an effect"
        )
        lines.append(f"{what}, if the model holds: {expected:.2f}")
    return "\n".join(lines)


def _evidence(document: dict[str, Any]) -> dict[str, dict[str, str]]:
    """For a method whose every step adds one predictor, that step's figure by name."""
    figures = {"probability": ("Probability", ".2f"), "p_value": ("p to enter", ".2g")}
    return {
        title: {
            name: format(value, style)
            for name, value in zip(document["order"], document["path"][key][1:], strict=True)
        }
        for key, (title, style) in figures.items()
        if key in document["path"]
    }
