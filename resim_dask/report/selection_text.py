"""A selection as a JSON document, and that document as text."""

from typing import Any

import numpy as np
import pandas as pd

from resim_dask.report.page import Table
from resim_dask.selection.answer import Answer
from resim_dask.wording import counted, listed, printable

_RUNNERS_UP = 3


def selection_document(found: Answer) -> dict[str, Any]:
    selection, names = found.selection, found.names
    selected = [j for j in selection.order if selection.support[j]]
    known = set(names)
    terms = {names[j]: np.flatnonzero(found.owners == j) for j in selected}
    document = {
        "predictors": len(names),
        "kinds": {name: kind for name, kind in found.data.kinds.items() if name in known},
        "classes": list(found.labels),
        "selected": list(terms),
        "terms": {name: [found.terms[k] for k in own] for name, own in terms.items()},
        "coefficients": {
            found.terms[k]: selection.coefficients.T[k] for own in terms.values() for k in own
        },
        "intercept": selection.intercept,
        "order": [names[j] for j in selection.order],
        "path": selection.path,
    }
    if selection.probabilities is not None:
        document |= {
            "expected_f1": selection.expected_f1,
            "accuracy": {name: score._asdict() for name, score in selection.accuracy.items()},
            "inclusion_probabilities": dict(zip(names, selection.probabilities, strict=True)),
            "interchangeable": [
                {"predictors": [names[j] for j in members], "probability": probability}
                for members, probability in selection.interchangeable
            ],
        }
    return document | {"notes": list(found.notes)}


def selection_text(document: dict[str, Any]) -> str:
    selected, evidence, classes = document["selected"], _evidence(document), document["classes"]
    lines = [
        f"{document['method']} selects {len(selected) or 'none'} of "
        f"{counted(document['predictors'], 'predictor')} of {printable(document['target'])}, "
        f"from {document['rows']:,} rows."
    ]
    if selected:
        lines += ["", _table(document, evidence).text(), ""]
        if np.isfinite(intercepts := np.atleast_1d(document["intercept"])).all():
            lines.append(f"Intercept: {', '.join(f'{each:.4g}' for each in intercepts)}")
        if len(classes) == 2:
            lines.append(f"Coefficients are log odds of {classes[1]!r} against {classes[0]!r}.")
        elif classes:
            lines.append("The difference between two classes' coefficients is their log odds.")
    if others := [name for name in document["order"] if name not in selected][:_RUNNERS_UP]:
        described = (
            printable(name) + "".join(f" ({values[name]})" for values in evidence.values())
            for name in others
        )
        lines.append(f"Next in line: {', '.join(described)}")
    for each in document.get("interchangeable", ()):
        lines.append(
            f"Nearly interchangeable: {listed(each['predictors'], printable)}. The probability "
            f"that one of them has an effect is {each['probability']:.2f}."
        )
    if "accuracy" in document and selected:
        lines += ["", "How right this selection is, if the model holds (90% intervals):"]
        for name, score in document["accuracy"].items():
            lines.append(
                "  {:<9}  {:.2f} ({:.2f} to {:.2f})".format(name.capitalize(), *score.values())
            )
    elif "accuracy" in document:
        none = document["expected_f1"]
        lines.append(f"Probability that none has an effect, if the model holds: {none:.2f}")
    return "\n".join(lines)


def _table(document: dict[str, Any], evidence: dict[str, dict[str, str]]) -> Table:
    """A row for each term. A predictor's evidence stands beside its first."""
    classes, rows = document["classes"], []
    for name, terms in document["terms"].items():
        for term in terms:
            effects = (f"{each:.4g}" for each in np.atleast_1d(document["coefficients"][term]))
            figures = (values[name] if term == terms[0] else "" for values in evidence.values())
            rows.append([term, *effects, *figures])
    titles = map(str, classes) if len(classes) > 2 else ["Coefficient"]
    return Table("", pd.DataFrame(rows, columns=["Predictor", *titles, *evidence]))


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
