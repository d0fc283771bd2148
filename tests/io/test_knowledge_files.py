import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resim_dask.errors import InputError
from resim_dask.graphs.knowledge import Knowledge, Tier
from resim_dask.io.knowledge_files import parse_knowledge, read_knowledge

seeded = settings(derandomize=True, deadline=None, database=None)
EXAMPLE = """/knowledge
addtemporal

1*  Age Sex
2-  BMI Lab*
3
// a comment
4 "body fat"
forbiddirect
BMI Sex
requiredirect
Age BMI"""


def _quoted(name):
    return name if re.fullmatch(r"\w[\w.*]*", name) else '"' + name.replace('"', '""') + '"'


def knowledge_text(knowledge):
    lines = ["/knowledge", "addtemporal"]
    for number, tier in enumerate(knowledge.tiers, 1):
        flags = "*" * tier.forbid_within + "-" * tier.next_tier_only
        lines.append(f"{number}{flags}  {' '.join(map(_quoted, tier.names))}".rstrip())
    for title, pairs in (
        ("forbiddirect", knowledge.forbidden),
        ("requiredirect", knowledge.required),
    ):
        lines += ["", title, *(" ".join(map(_quoted, pair)) for pair in pairs)]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_tetrad_file(tmp_path, encoding):
    (tmp_path / "k.txt").write_text(EXAMPLE, encoding=encoding, newline="\r\n")
    assert read_knowledge(tmp_path / "k.txt") == Knowledge(
        [Tier(["Age", "Sex"], True), Tier(["BMI", "Lab*"], next_tier_only=True), [], ["body fat"]],
        [("BMI", "Sex")],
        [("Age", "BMI")],
    )


def test_tiers_start_at_zero_or_one_and_follow_their_numbers():
    expected = Knowledge([["a"], ["b", "c"]])
    assert parse_knowledge("addtemporal\n0 a\n1 b c") == expected
    assert parse_knowledge("addtemporal\n2 b\n1 a\n2 c\nforbiddirect\nrequiredirect") == expected


def test_a_star_apart_from_the_number_is_a_wildcard():
    assert parse_knowledge("addtemporal\n1 a\n2 *") == Knowledge([["a"], ["*"]])
    assert parse_knowledge("addtemporal\n1 *x y") == Knowledge([["*x", "y"]])


def test_groups():
    assert parse_knowledge("forbiddengroup\na b\nc").forbidden == (("a", "c"), ("b", "c"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no knowledge"),
        ("a,b\n1,2", "line 1"),
        ("addtemporal\nAge Sex", "line 2 is 'Age Sex'; expected a tier's number"),
        ("addtemporal\n1 a\nforbiddirct\na b", "line 3"),
        ("forbiddirect\nbody fat Age", "quotes round spaces"),
        ("requiredgroup\na b", "line of effects"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(InputError, match=message):
        parse_knowledge(text)


names = st.text('ab1 *-",;#/.é>', min_size=1, max_size=4)
pairs = st.lists(st.tuples(names, names), max_size=3)
tiers = st.lists(st.builds(Tier, st.lists(names, max_size=3), st.booleans(), st.booleans()))


@seeded
@given(st.builds(Knowledge, tiers, pairs, pairs))
def test_round_trip(knowledge):
    assert parse_knowledge(knowledge_text(knowledge)) == knowledge


PIECES = ["\naddtemporal\n", "\nforbiddirect\n", "\nrequiredirect\n", "\n1", "\n2*", *'ab *-"\n[']


@settings(seeded, max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES) | st.sampled_from("\0\r\t\x85\u2028é中٣:\\"), max_size=12).map(
        "".join
    )
)
def test_any_text_gives_constraints_or_our_error(text):
    try:
        forbidden, required = parse_knowledge(text).resolve(["a", "b", "ab"])
    except InputError:
        return
    assert not (forbidden & required).any()
