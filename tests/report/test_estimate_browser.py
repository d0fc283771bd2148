"""An estimate's page in headless Chromium."""

from xml.etree import ElementTree

import pytest

from tests.report.estimates import AWKWARD, large

pytestmark = pytest.mark.browser
# What reaches past the side of the page, or past any side of a box that would cut it off. On a
# screen, a box may scroll up and down.
CLIPPED = """printing => [...document.querySelectorAll("main *")].filter(each => {
    const own = each.getBoundingClientRect();
    if (!own.width || !each.checkVisibility() || each.matches("svg :not(text)")) return false;
    if (own.left < -1 || own.right > innerWidth + 1) return true;
    if (each.matches("td, th, p") && each.scrollWidth > each.clientWidth + 1) return true;
    for (let box = each.parentElement; box; box = box.parentElement) {
        const { overflowX, overflowY } = getComputedStyle(box), room = box.getBoundingClientRect();
        if (overflowX != "visible" && (own.left < room.left - 1 || own.right > room.right + 1))
            return true;
        const cuts = overflowY != "visible" && (printing || overflowY != "auto");
        if (cuts && (own.top < room.top - 1 || own.bottom > room.bottom + 1)) return true;
    }
}).map(each => each.outerHTML.slice(0, 80))"""
# A4's width, less its margins.
A4 = 703


def show(page, result, folder):
    path, requests = folder / "report.html", []
    result.save_report(path)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]


def rows(page):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all("#edges tbody tr:not([hidden])", cells)


def pairs(page):
    """Those in the table, which must be those in the drawing."""
    ends = """edges => edges.filter(edge => edge.getBoundingClientRect().width)
        .map(edge => [edge.dataset.source, edge.dataset.target])"""
    listed = {(row[0], row[2]) for row in rows(page)}
    assert set(map(tuple, page.eval_on_selector_all("#pane .edge", ends))) == listed
    return listed


def expected(result, keep):
    both = (frame[keep(frame)] for frame in (result.edges, result.missed))
    return {pair for frame in both for pair in zip(frame["source"], frame["target"], strict=True)}


def at(name):
    return lambda frame: (frame["source"] == name) | (frame["target"] == name)


def label_heights(page):
    heights = "all => all.map(text => text.getBoundingClientRect().height)"
    return page.eval_on_selector_all("#pane .node text", heights)


@pytest.mark.parametrize("variables", [30, 100, 500])
def test_find_a_variable_and_read_its_neighbours_with_nothing_clipped(page, tmp_path, variables):
    result = large(variables)
    show(page, result, tmp_path)
    assert len(pairs(page)) == len(result.edges) + 3
    assert variables > 100 or min(label_heights(page)) >= 10
    for name in (result.edges["target"].mode()[0], *result.graph.names[: len(AWKWARD)]):
        page.get_by_label("Find a variable").fill(name)
        assert pairs(page) == expected(result, at(name))
        words = "all => all.map(node => [...node.querySelectorAll('text')].map(t => t.textContent))"
        labels = {"".join(each) for each in page.eval_on_selector_all("#pane .node", words)}
        neighbours = {name, *(end for pair in expected(result, at(name)) for end in pair)}
        assert {each.replace(" ", "") for each in labels} == {
            each.replace(" ", "") for each in neighbours
        }
        assert min(label_heights(page)) >= 12

    page.get_by_text("Each variable's test").click()
    for name in (AWKWARD[2], ""):
        page.get_by_label("Find a variable").fill(name)
        for width, media in ((390, "screen"), (A4, "print")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media)
            assert page.evaluate(CLIPPED, media == "print") == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.emulate_media(media="screen")


def test_the_check_sees_what_is_clipped(page, tmp_path):
    show(page, large(30), tmp_path)
    page.add_style_tag(content="#pane svg { max-width: none !important; width: 3000px }")
    assert page.evaluate(CLIPPED, False)


def test_clicking_filtering_and_sorting(page, tmp_path):
    result = large(30)
    show(page, result, tmp_path)
    name = result.edges["target"].mode()[0]
    page.locator(f'.node[data-name="{name}"]').click()
    assert pairs(page) == expected(result, at(name))
    other = next(row[0] for row in rows(page) if row[0] != name)
    page.locator("#edges").get_by_role("button", name=other, exact=True).click()
    assert pairs(page) == expected(result, at(other))
    page.fill("#find", "SECOND vis")
    page.press("#find", "Enter")
    assert page.input_value("#find") == AWKWARD[1]
    page.fill("#find", "absent")
    page.press("#find", "Enter")
    assert "No variable" in page.inner_text("#status")

    page.get_by_role("button", name="Show all").click()
    for least, most in ((0, 0.4), (0.3, 0.8), (0.6, 1), (0.9, 1)):
        page.fill("#most", str(most))
        page.fill("#least", str(least))
        fits = lambda frame, span=(least, most): frame["posterior_edge"].round(2).between(*span)  # noqa: E731
        assert pairs(page) == expected(result, fits) != set()
    page.get_by_role("button", name="Show all").click()
    page.get_by_label("probably missed").uncheck()
    assert pairs(page) == {(source, target) for source, _, target in result.graph.edges}

    for descending in (False, True):
        page.get_by_role("button", name="this way").click()
        found = [float(row[4]) for row in rows(page)]
        assert found == sorted(found, reverse=descending)
    row = page.locator("#edges tbody tr:visible").first
    row.hover()
    assert page.locator(".edge.marked").get_attribute("data-target") == rows(page)[0][2]


def test_zooming_saving_and_copying(page, tmp_path):
    show(page, large(100), tmp_path)
    before = label_heights(page)[0]
    page.get_by_label("Zoom in").click()
    assert label_heights(page)[0] == pytest.approx(1.5 * before, rel=0.15)
    node, pane = page.locator(".node").first, page.locator("#pane")
    pane.hover()
    left, box = node.bounding_box()["x"], pane.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 60, box["y"] + box["height"] / 2)
    page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(left - 60, abs=2)
    page.get_by_role("button", name="Fit").click()
    assert label_heights(page)[0] == pytest.approx(before, abs=0.01)

    page.fill("#most", "0.4")
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    saved = ElementTree.parse(download.value.path()).findall(".//{*}g[@data-source]")
    assert {(edge.get("data-source"), edge.get("data-target")) for edge in saved} == pairs(page)
    page.get_by_role("button", name="Copy").click()
    assert "cohort <b>.csv" in page.evaluate("getSelection().toString()")
