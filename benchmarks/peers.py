"""Other tools' searches at penalty 2, each from a DataFrame to our boolean matrix."""

import contextlib
import io

import numpy as np


def tetrad_fges(frame, max_degree=-1, all_rounds=False):
    """Returns tetrad-port's own result, so that the conversion below is not timed."""
    from tetrad_port import TetradPort

    # Its default skips part of the search that we do, which makes it quicker.
    return TetradPort().run_fges(frame, 2.0, not all_rounds, max_degree)


def tetrad_matrix(result, frame):
    place = {name: index for index, name in enumerate(frame.columns)}
    matrix = np.zeros((len(place), len(place)), bool)
    for edge in result[0]["edges"]:
        tail, kind, head = edge.split()[:3]
        matrix[place[tail], place[head]] = kind != "<--"
        matrix[place[head], place[tail]] = kind != "-->"
    return matrix


def flop(frame):
    import flopsearch

    return flopsearch.flop(frame.to_numpy(), 2.0, restarts=0) > 0


def xges(frame):
    from xges import XGES
    from xges.bic_scorer_fast import BICScorerFast

    # Left to itself it fails to import its compiled scorer, and falls back to a slow one.
    rows = np.array(frame, order="C")
    return XGES(alpha=2.0).fit(rows, extended_search=False, scorer=BICScorerFast(rows, alpha=2.0))


def causal_learn_ges(frame):
    from causallearn.search.ScoreBased.GES import ges

    return ges(frame.to_numpy(), lambda_value=1)["G"].graph == -1


def causal_learn_boss(frame):
    from causallearn.search.PermutationBased.BOSS import boss

    with contextlib.redirect_stdout(io.StringIO()):
        return boss(frame.to_numpy(), parameters={"lambda_value": 1}, verbose=False).graph == -1


def andrey_ges(codes):
    """Returns andrey-core's own result, so that the conversion below is not timed."""
    import andrey

    return andrey.ges(codes, score_func="local_score_BDeu")


def andrey_adjacencies(result, frame):
    return result.structure.to_pcalg() != 0


def pybnesian_hc(frame):
    from pybnesian import DiscreteBNType, hc

    return hc(frame, bn_type=DiscreteBNType(), score="bic", operators=["arcs"])


def pybnesian_adjacencies(result, frame):
    return np.array([[result.has_arc(a, b) for b in frame] for a in frame])
